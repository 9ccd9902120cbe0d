// Each kind of stream, through each style of stub, behind one blocking
// interface.
#ifndef GRPC_RETRY_TESTS_SUPPORT_STREAMS_H_
#define GRPC_RETRY_TESTS_SUPPORT_STREAMS_H_

#include <array>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>

#include "tests/support/unary.h"

namespace grpc_retry::test {

enum class Kind { kDownload, kUpload, kChat };
enum class Api { kBlocking, kQueue, kCallback, kGeneric };
inline constexpr std::array kKinds = {Kind::kDownload, Kind::kUpload,
                                      Kind::kChat};
inline constexpr std::array kApis = {Api::kBlocking, Api::kQueue,
                                     Api::kCallback, Api::kGeneric};
std::ostream& operator<<(std::ostream& out, Kind kind);
std::ostream& operator<<(std::ostream& out, Api api);

// Each method returns its operation's `ok`. One that the kind of stream lacks
// returns false.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual bool AwaitHeaders() = 0;
  virtual bool Write(const echo::Note& note) = 0;
  virtual bool Close() = 0;
  virtual bool Read(echo::Note& note) = 0;
  // Only an upload has a reply here.
  virtual Result Finish() = 0;

  // The messages that are left.
  Texts ReadAll();
};

// `request` is for a download.
std::unique_ptr<Stream> Open(Kind kind, Api api, const ChannelPtr& channel,
                             grpc::ClientContext& context,
                             const echo::Note& request = MakeNote("hi"));

// All that a caller sees of a stream.
struct Transcript {
  std::vector<bool> write_oks;  // The half-close included.
  Texts replies;
  grpc::Status status;
};

// Writes `texts`, or only the first for a download; then reads to the end.
Transcript RunStream(Kind kind, Api api, const ChannelPtr& channel,
                     grpc::ClientContext& context, const Texts& texts);

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_SUPPORT_STREAMS_H_
