#include "tests/support/unary.h"

#include <future>
#include <ostream>

#include "absl/time/clock.h"
#include "grpcpp/generic/generic_stub.h"

namespace grpc_retry::test {
namespace {

constexpr char kMethod[] = "/echo.Echo/Unary";

class UnaryReactor final : public grpc::ClientUnaryReactor {
 public:
  explicit UnaryReactor(Result& result) : result_(result) {}

  void OnReadInitialMetadataDone(bool ok) override { result_.headers_ok = ok; }
  void OnDone(const grpc::Status& status) override {
    std::promise<grpc::Status>(std::move(done_)).set_value(status);
  }
  grpc::Status Run() {
    std::future<grpc::Status> status = done_.get_future();
    StartCall();
    return status.get();
  }

 private:
  Result& result_;
  std::promise<grpc::Status> done_;
};

// Gives `start` a callback, and waits for it.
template <typename Start>
grpc::Status AwaitCallback(Start start) {
  auto done = std::make_shared<std::promise<grpc::Status>>();
  start([done](const grpc::Status& status) { done->set_value(status); });
  return done->get_future().get();
}

Result CallGeneric(Style style, const ChannelPtr& channel,
                   grpc::ClientContext& context, const echo::Note& note) {
  grpc::GenericStub stub(channel);
  const grpc::ByteBuffer request = Serialize(note);
  grpc::ByteBuffer reply;
  Result result;
  if (style == Style::kGenericCallback) {
    result.status = AwaitCallback([&](auto callback) {
      stub.UnaryCall(&context, kMethod, {}, &request, &reply, callback);
    });
  } else {
    // The name is a temporary, as it may be for users.
    Queue queue;
    const auto call =
        stub.PrepareUnaryCall(&context, kMethod, request, queue.get());
    call->StartCall();
    call->Finish(&reply, &result.status, &queue);
    Require(queue.Next(), "Finish is always ok");
  }
  result.reply = Parse(reply).text();
  return result;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, Style style) {
  constexpr std::array kNames = {
      "Blocking", "Queue",        "QueueHeadersFirst", "Callback",
      "Reactor",  "GenericQueue", "GenericCallback"};
  return out << kNames[static_cast<int>(style)];
}

Result CallUnary(Style style, const ChannelPtr& channel,
                 grpc::ClientContext& context, const std::string& text) {
  echo::Echo::Stub stub(channel);
  const echo::Note request = MakeNote(text);
  echo::Note reply;
  Result result;
  switch (style) {
    case Style::kBlocking:
      result.status = stub.Unary(&context, request, &reply);
      break;
    case Style::kQueue:
    case Style::kQueueHeadersFirst: {
      Queue queue;
      const auto call = stub.AsyncUnary(&context, request, queue.get());
      if (style == Style::kQueueHeadersFirst) {
        call->ReadInitialMetadata(&queue);
        result.headers_ok = queue.Next();
      }
      call->Finish(&reply, &result.status, &queue);
      Require(queue.Next(), "Finish is always ok");
      break;
    }
    case Style::kCallback:
      result.status = AwaitCallback([&](auto callback) {
        stub.async()->Unary(&context, &request, &reply, callback);
      });
      break;
    case Style::kReactor: {
      UnaryReactor reactor(result);
      stub.async()->Unary(&context, &request, &reply, &reactor);
      result.status = reactor.Run();
      break;
    }
    case Style::kGenericQueue:
    case Style::kGenericCallback:
      return CallGeneric(style, channel, context, request);
  }
  result.reply = reply.text();
  return result;
}

Result CallUnary(const ChannelPtr& channel, grpc::ClientContext& context) {
  return CallUnary(Style::kBlocking, channel, context);
}

Result CallUnary(const ChannelPtr& channel) {
  grpc::ClientContext context;
  return CallUnary(channel, context);
}

CallRecord RecordOfCall(const ChannelPtr& channel) {
  grpc::ClientContext context;
  const CallScope scope(context);
  CallUnary(channel, context);
  return scope.record();
}

void SetTimeout(grpc::ClientContext& context, absl::Duration timeout) {
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
}

grpc::ByteBuffer Serialize(const echo::Note& note) {
  const grpc::Slice bytes(note.SerializeAsString());
  return {&bytes, 1};
}

echo::Note Parse(grpc::ByteBuffer bytes) {
  echo::Note note;
  if (bytes.Valid()) {
    Require(
        grpc::SerializationTraits<echo::Note>::Deserialize(&bytes, &note).ok(),
        "parsing a reply");
  }
  return note;
}

Queue::~Queue() {
  queue_.Shutdown();
  void* tag = nullptr;
  bool ok = false;
  Require(!queue_.Next(&tag, &ok), "no operation completes twice");
}

bool Queue::Next() {
  void* tag = nullptr;
  bool ok = false;
  Require(queue_.Next(&tag, &ok) && tag == this, "getting the tag back");
  return ok;
}

}  // namespace grpc_retry::test
