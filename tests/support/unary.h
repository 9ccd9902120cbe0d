// One unary call, through each style of stub.
#ifndef GRPC_RETRY_TESTS_SUPPORT_UNARY_H_
#define GRPC_RETRY_TESTS_SUPPORT_UNARY_H_

#include <array>
#include <iosfwd>
#include <memory>
#include <string>

#include "tests/support/server.h"

namespace grpc_retry::test {

using ChannelPtr = std::shared_ptr<grpc::Channel>;

enum class Style {
  kBlocking,
  kQueue,
  kQueueHeadersFirst,
  kCallback,
  kReactor,
  kGenericQueue,
  kGenericCallback,
};
inline constexpr std::array kStyles = {
    Style::kBlocking,       Style::kQueue,   Style::kQueueHeadersFirst,
    Style::kCallback,       Style::kReactor, Style::kGenericQueue,
    Style::kGenericCallback};
std::ostream& operator<<(std::ostream& out, Style style);

struct Result {
  grpc::StatusCode code() const { return status.error_code(); }

  grpc::Status status;
  std::string reply;
  // For the styles that ask for headers first: that operation's `ok`.
  std::optional<bool> headers_ok;
};

// Each returns when the call has ended.
Result CallUnary(Style style, const ChannelPtr& channel,
                 grpc::ClientContext& context, const std::string& text = "hi");
Result CallUnary(const ChannelPtr& channel, grpc::ClientContext& context);
Result CallUnary(const ChannelPtr& channel);

// A blocking call's record.
CallRecord RecordOfCall(const ChannelPtr& channel);

void SetTimeout(grpc::ClientContext& context, absl::Duration timeout);

// For generic stubs.
grpc::ByteBuffer Serialize(const echo::Note& note);
echo::Note Parse(grpc::ByteBuffer bytes);

// A completion queue with one operation at a time.
class Queue {
 public:
  ~Queue();
  grpc::CompletionQueue* get() { return &queue_; }
  // Returns the operation's `ok`.
  bool Next();

 private:
  grpc::CompletionQueue queue_;
};

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_SUPPORT_UNARY_H_
