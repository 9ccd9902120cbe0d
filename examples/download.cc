// Downloads a file from a server that breaks after every second chunk.
#include <iostream>

#include "examples/local_server.h"

using echo::Note;  // A chunk's text, and its offset.
using grpc_retry::Verdict;

constexpr absl::string_view kFile = "No byte is lost, and none comes twice.";

class Store final : public echo::Echo::Service {
  grpc::Status Download(grpc::ServerContext* /*context*/, const Note* request,
                        grpc::ServerWriter<Note>* writer) override {
    for (const int64_t offset : {request->number(), request->number() + 5}) {
      Note chunk;
      chunk.set_number(offset);
      chunk.set_text(std::string(absl::ClippedSubstr(kFile, offset, 5)));
      writer->Write(chunk);
    }
    return {grpc::UNAVAILABLE, "the connection broke"};
  }
};

int main() {
  grpc_retry::Rule rule(grpc_retry::DefaultPolicy());
  rule.idle_timeout = absl::Seconds(30);
  rule.resume =
      grpc_retry::Resume<Note, Note>([](const Note& chunk, Note& next) {
        const size_t end = chunk.number() + chunk.text().size();
        next.set_number(static_cast<int64_t>(end));
        return end == kFile.size() ? Verdict::kDeliverLast : Verdict::kDeliver;
      });

  Store store;
  const LocalServer server(store);
  grpc::ClientContext context;
  const auto reader = server.Connect(rule)->Download(&context, Note());
  std::string file;
  for (Note chunk; reader->Read(&chunk);) file += chunk.text();
  std::cout << file << "\n";
  return reader->Finish().ok() && file == kFile ? 0 : 1;
}
