// Streams that a proxy resets, and cancels that nobody here asked for.
#include <sys/socket.h>
#include <unistd.h>

#include <thread>

#include <set>

#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STYLE(TransportFailure, Cases::kTcp);

// Speaks just enough HTTP/2, on one connection, to reset every stream.
class ResettingProxy {
 public:
  // With no code, it answers with HTTP status 502 instead.
  explicit ResettingProxy(std::optional<char> error_code)
      : error_code_(error_code) {
    Require(listen(listener_, 1) == 0, "listening");
    thread_ = std::thread([this] { Serve(); });
  }
  // Its channel must be gone.
  ~ResettingProxy() {
    thread_.join();
    close(listener_);
  }

  ChannelPtr Connect(const Options& options) const {
    return CreateChannel("127.0.0.1:" + std::to_string(port_),
                         grpc::InsecureChannelCredentials(), options);
  }
  int streams() const { return streams_; }

 private:
  void Serve() {
    constexpr char kHeaders = 1, kReset = 3, kSettings = 4, kAck = 1,
                   kEndOfBoth = 5;
    const int peer = accept(listener_, nullptr, nullptr);
    const auto read = [peer](size_t size) {
      std::string bytes(size, 0);
      if (size > 0 && recv(peer, bytes.data(), size, MSG_WAITALL) <= 0)
        bytes.clear();
      return bytes;
    };
    const auto write = [peer](char type, char flags, const std::string& stream,
                              const std::string& payload) {
      const std::string frame =
          std::string{0, 0, static_cast<char>(payload.size()), type, flags} +
          stream + payload;
      send(peer, frame.data(), frame.size(), MSG_NOSIGNAL);
    };
    read(24);  // The preface.
    write(kSettings, 0, std::string(4, 0), "");
    for (std::string head = read(9); !head.empty(); head = read(9)) {
      read(static_cast<uint8_t>(head[1]) * 256 + static_cast<uint8_t>(head[2]));
      if (head[3] == kSettings && head[4] != kAck) {
        write(kSettings, kAck, head.substr(5), "");
      } else if (head[3] == kHeaders) {
        ++streams_;
        if (error_code_) {
          write(kReset, 0, head.substr(5), {0, 0, 0, *error_code_});
        } else {
          write(kHeaders, kEndOfBoth, head.substr(5), {8, 3, '5', '0', '2'});
        }
      }
    }
    close(peer);
  }

  const std::optional<char> error_code_;
  const int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int port_ = BindToLoopback(listener_);
  std::atomic<int> streams_{0};
  std::thread thread_;
};

// The method's own rule lists no code at all.
Options RetryingOnlyThose() {
  Rule rule(MaxTries(3));
  rule.codes = {};
  return Options().SetRetryTransportFailures(true).SetServiceRule("echo.Echo",
                                                                  rule);
}

TEST(ResetStream, IsRetriedOnlyAsAFailureOfTheTransport) {
  for (const int error_code : {0, 2, 8}) {
    for (const bool asked : {false, true}) {
      const ResettingProxy proxy(static_cast<char>(error_code));
      EXPECT_FALSE(
          CallUnary(proxy.Connect(
                        RetryingOnlyThose().SetRetryTransportFailures(asked)))
              .status.ok());
      EXPECT_EQ(proxy.streams(), asked ? 3 : 1) << "HTTP/2 code " << error_code;
    }
  }
}

TEST_P(TransportFailure, CancelByTheServerIsRetried) {
  const Handler cancels = [](Exchange& exchange) {
    exchange.context().TryCancel();
    return grpc::Status::CANCELLED;
  };
  Server server({cancels, Answer()});
  EXPECT_EQ(Call(server.Connect(RetryingOnlyThose())).reply, "hi");
}

TEST_P(TransportFailure, CallersOwnCancelIsNot) {
  Server server({Stall()});
  auto call = Start(server.Connect(RetryingOnlyThose()));
  server.AwaitAttempts(1);
  context_.TryCancel();
  EXPECT_EQ(call.get().code(), grpc::CANCELLED);
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(TransportFailure, HandlersOwnInternalErrorIsNot) {
  Server server({Fail(grpc::INTERNAL), Answer()});
  EXPECT_EQ(Call(server.Connect(RetryingOnlyThose())).code(), grpc::INTERNAL);
}

TEST(ResetStream, DoesNotResendAnAtMostOnceWrite) {
  const ResettingProxy proxy(2);
  Rule write(MaxTries(3));
  write.at_most_once = true;
  CallUnary(proxy.Connect(Options(write).SetRetryTransportFailures(true)));
  EXPECT_EQ(proxy.streams(), 1);
}

TEST(BadGateway, NeverLiftsMaxTries) {
  const ResettingProxy proxy(std::nullopt);
  CircuitBreaker breaker;
  breaker.open_for = Milliseconds(1);
  breaker.hold_for = Milliseconds(200);
  EXPECT_EQ(
      CallUnary(proxy.Connect(Options(MaxTries(3)).SetCircuitBreaker(breaker)))
          .code(),
      grpc::UNAVAILABLE);
  EXPECT_EQ(proxy.streams(), 3);
}

TEST(Preset, RetriesFailuresOfTheTransport) {
  Server server({Fail(grpc::CANCELLED), Answer()});
  EXPECT_EQ(
      CallUnary(server.Connect(RecommendedOptions().SetIdempotent())).reply,
      "hi");
}

// gRPC's own retries would send again a call that raced a GOAWAY.
TEST(WithCoreRetriesOff, ARepeatableCallLosesNothingToAGoaway) {
  struct Service final : echo::Echo::Service {
    grpc::Status Unary(grpc::ServerContext* context, const echo::Note*,
                       echo::Note* reply) override {
      reply->set_text(context->peer());
      return grpc::Status::OK;
    }
  } service;
  int port = 0;
  const auto server =
      grpc::ServerBuilder()
          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(),
                            &port)
          .AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, 50)
          .RegisterService(&service)
          .BuildAndStart();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  const ChannelPtr channel = CreateChannel(
      "127.0.0.1:" + std::to_string(port), grpc::InsecureChannelCredentials(),
      RecommendedOptions().SetIdempotent(), arguments);
  const auto call_across_goaways = [&] {
    for (std::set<std::string> connections; connections.size() < 20;) {
      const Result result = CallUnary(channel);
      ASSERT_EQ(result.status.error_message(), "");
      connections.insert(result.reply);
    }
  };
  std::array<std::future<void>, 4> callers;
  for (auto& caller : callers) caller = InBackground(call_across_goaways);
}

}  // namespace
}  // namespace grpc_retry::test
