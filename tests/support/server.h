// A real server on loopback, on which a test says what each attempt does.
#ifndef GRPC_RETRY_TESTS_SUPPORT_SERVER_H_
#define GRPC_RETRY_TESTS_SUPPORT_SERVER_H_

#include <array>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "grpc_retry/grpc_retry.h"
#include "grpcpp/grpcpp.h"
#include "tests/support/echo.grpc.pb.h"
#include "tests/support/interceptors.h"
#include "tests/support/process.h"

namespace grpc_retry::test {

using Texts = std::vector<std::string>;

echo::Note MakeNote(const std::string& text, int64_t number = 0);

// The values of `key` among some metadata.
Texts ValuesOf(const Trailers& metadata, const std::string& key);

// What the server saw of one attempt.
struct Visit {
  Texts Header(const std::string& key) const;

  std::multimap<std::string, std::string> headers;
  absl::Time deadline;
  std::string authority;
  std::string peer;  // It differs with each connection.
  Texts messages;
};

// One attempt, of any kind of call. It gets a trailer named "from" with its
// number, and the same header if it sends any.
class Exchange {
 public:
  using Stream = grpc::ServerReaderWriter<echo::Note, echo::Note>;

  Exchange(int number, grpc::ServerContext& context, Stream& stream,
           std::function<void(const echo::Note&)> on_read);

  int number() const { return number_; }  // From 1.
  grpc::ServerContext& context() { return context_; }

  std::optional<echo::Note> Read();
  // Up to the half-close.
  Texts ReadAll();
  void SendHeaders();
  bool Write(const std::string& text, int64_t number = 0);
  // Returns CANCELLED once the client has ended the attempt.
  grpc::Status AwaitCancel();

 private:
  const int number_;
  grpc::ServerContext& context_;
  Stream& stream_;
  const std::function<void(const echo::Note&)> on_read_;
  bool sent_headers_ = false;
};

// It runs on a thread of its own, and may block.
using Handler = std::function<grpc::Status(Exchange&)>;

// Each of these first reads every message.
Handler Fail(grpc::StatusCode code = grpc::UNAVAILABLE);
Handler FailAfterHeaders();
Handler PushBack(const std::string& milliseconds,
                 grpc::StatusCode code = grpc::UNAVAILABLE);
Handler Stall();
// Replies with the messages joined by commas.
Handler Answer();

// How a channel reaches its server.
enum class Route {
  kTcp,
  kInProcess,
  // These are over TCP too. Behind another interceptor, ours takes most calls
  // over from their start. That route has a plain interceptor after ours too.
  kBehindLockingInterceptor,
  kBeforeLockingInterceptor,
  kBeforeDeferringInterceptor,
};
inline constexpr std::array kRoutes = {Route::kTcp, Route::kInProcess,
                                       Route::kBehindLockingInterceptor};
std::ostream& operator<<(std::ostream& out, Route route);

class Server {
 public:
  // Each attempt runs the next handler, and the last one repeats.
  explicit Server(std::vector<Handler> script,
                  std::shared_ptr<grpc::ServerCredentials> credentials =
                      grpc::InsecureServerCredentials(),
                  const std::optional<std::string>& address = std::nullopt);
  ~Server();

  // Drops every connection, and refuses new ones until Start.
  void Stop();
  // Stops once the calls in flight have ended and their clients have hung up.
  void Drain();
  void Start();
  // For long runs: visits() stays empty.
  void KeepNoVisits();

  const std::string& address() const { return address_; }
  // These two use TCP.
  std::shared_ptr<grpc::Channel> Connect(
      const Options& options,
      const grpc::ChannelArguments& arguments = {}) const;
  std::shared_ptr<grpc::Channel> ConnectBare() const;
  // An in-process channel must make no call once the server has stopped.
  std::shared_ptr<grpc::Channel> ConnectOver(
      Route route, const Options& options,
      const grpc::ChannelArguments& arguments = {}) const;
  std::shared_ptr<grpc::Channel> ConnectThrough(
      Route route, Factories factories,
      const grpc::ChannelArguments& arguments = {}) const;

  // One end of a socket pair, whose other end this server has taken.
  int OpenDescriptor() const;

  int attempts() const;
  std::vector<Visit> visits() const;
  void AwaitAttempts(int count) const;
  // Returns once no handler is running.
  void AwaitIdle() const;

 private:
  class Service;
  grpc::Status Serve(grpc::ServerContext& context, Exchange::Stream& stream);

  const std::vector<Handler> script_;
  const std::shared_ptr<grpc::ServerCredentials> credentials_;
  const ReservedPort port_;
  const std::string address_;
  std::unique_ptr<Service> service_;
  std::unique_ptr<grpc::Server> server_;

  mutable std::mutex mu_;  // Guards the rest.
  bool keep_visits_ = true;
  std::vector<Visit> visits_;
  int attempts_ = 0;
  int running_ = 0;
};

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_SUPPORT_SERVER_H_
