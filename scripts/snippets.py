"""Prints the C++ blocks of Markdown pages as one program, to compile it."""

import pathlib
import re
import sys

TUTORIAL_FILES = ("store.proto", "tutorial.cc", "tutorial.json")

# What the manual's snippets take as given.
PRELUDE = """
#include <iostream>
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "grpc_retry/grpc_retry.h"
#include "grpc_retry/opentelemetry.h"
#include "grpc_retry/testkit.h"
#include "grpc_retry/testkit/fake_time.h"
#include "grpc_retry/testkit/faults.h"
#include "grpc_retry/testkit/mock_retrier.h"
#include "grpc_retry/testkit/scripted_server.h"
#include "grpcpp/grpcpp.h"
#include "gtest/gtest.h"
#include "tests/support/echo.grpc.pb.h"
using namespace grpc_retry;
struct Request { void set_offset(int64_t); };
struct Chunk { int64_t end_offset() const; };
template <> class grpc::SerializationTraits<Request> { public:
  static Status Serialize(const Request&, ByteBuffer*, bool*);
  static Status Deserialize(ByteBuffer*, Request*); };
template <> class grpc::SerializationTraits<Chunk> { public:
  static Status Serialize(const Chunk&, ByteBuffer*, bool*);
  static Status Deserialize(ByteBuffer*, Chunk*); };
struct Store {
  struct Stub { grpc::Status Get(grpc::ClientContext*, const Request&, echo::Note*); };
  static std::unique_ptr<Stub> NewStub(std::shared_ptr<grpc::ChannelInterface>);
};
extern std::shared_ptr<grpc::ChannelCredentials> credentials;
extern std::unique_ptr<Store::Stub> stub;
extern opentelemetry::metrics::MeterProvider& meter_provider;
extern opentelemetry::trace::TracerProvider& tracer_provider;
extern Options options;
extern Policy policy;
extern Request request;
extern echo::Note reply;
absl::StatusOr<std::string> ReadRow();
absl::Status HandleOrder(const std::string&);
bool Connect();
void Transfer(std::function<void(absl::Status)> finish);
bool IsDone();
Request Hello();
"""


def check_tutorial(text: str) -> None:
    """Its blocks must be in the example's files, which the tests run."""
    files = (pathlib.Path("examples", name) for name in TUTORIAL_FILES)
    program = "".join("".join(file.read_text().split()) for file in files)
    for block in re.findall(r"^```(?:cpp|json|proto)\n(.*?)^```", text, re.M | re.S):
        if "".join(block.split()) not in program:
            raise SystemExit(f"the tutorial's example does not have this:\n{block}")


def main(pages: list[str]) -> None:
    print(PRELUDE)
    count = 0
    for page in pages:
        text = pathlib.Path(page).read_text(encoding="utf-8")
        if page == "docs/tutorial.md":
            check_tutorial(text)
            continue
        for block in re.finditer(r"^```cpp\n(.*?)^```", text, re.M | re.S):
            count += 1
            line = text.count("\n", 0, block.start(1)) + 1
            print(f'void Snippet{count}() {{\n#line {line} "{page}"\n{block[1]}}}')
    if count == 0:
        raise SystemExit("found no snippets")


if __name__ == "__main__":
    main(sys.argv[1:])
