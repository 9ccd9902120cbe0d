#include "tests/support/server.h"

#include <sys/socket.h>

#include <algorithm>
#include <ostream>
#include <utility>

#include "absl/strings/str_join.h"
#include "grpcpp/impl/rpc_service_method.h"
#include "grpcpp/server_posix.h"
#include "grpcpp/support/method_handler.h"

namespace grpc_retry::test {
namespace {

std::string Text(const grpc::string_ref& text) {
  return {text.data(), text.size()};
}

}  // namespace

echo::Note MakeNote(const std::string& text, int64_t number) {
  echo::Note note;
  note.set_text(text);
  note.set_number(number);
  return note;
}

Texts ValuesOf(const Trailers& metadata, const std::string& key) {
  Texts values;
  for (const auto& [name, value] : metadata) {
    if (name == key) values.push_back(Text(value));
  }
  return values;
}

Texts Visit::Header(const std::string& key) const {
  return ValuesOf({headers.begin(), headers.end()}, key);
}

Exchange::Exchange(int number, grpc::ServerContext& context, Stream& stream,
                   std::function<void(const echo::Note&)> on_read)
    : number_(number),
      context_(context),
      stream_(stream),
      on_read_(std::move(on_read)) {
  context_.AddTrailingMetadata("from", std::to_string(number_));
}

std::optional<echo::Note> Exchange::Read() {
  echo::Note note;
  if (!stream_.Read(&note)) return std::nullopt;
  on_read_(note);
  return note;
}

Texts Exchange::ReadAll() {
  Texts texts;
  while (const std::optional<echo::Note> note = Read()) {
    texts.push_back(note->text());
  }
  return texts;
}

void Exchange::SendHeaders() {
  if (std::exchange(sent_headers_, true)) return;
  context_.AddInitialMetadata("from", std::to_string(number_));
  stream_.SendInitialMetadata();
}

bool Exchange::Write(const std::string& text, int64_t number) {
  SendHeaders();
  return stream_.Write(MakeNote(text, number));
}

grpc::Status Exchange::AwaitCancel() {
  Await([this] { return context_.IsCancelled(); }, "a cancel");
  return grpc::Status::CANCELLED;
}

Handler Fail(grpc::StatusCode code) {
  return [code](Exchange& exchange) {
    exchange.ReadAll();
    const std::string number = std::to_string(exchange.number());
    return grpc::Status(code, "failure " + number, "details " + number);
  };
}

Handler FailAfterHeaders() {
  return [](Exchange& exchange) {
    exchange.SendHeaders();
    return Fail()(exchange);
  };
}

Handler PushBack(const std::string& milliseconds, grpc::StatusCode code) {
  return [=](Exchange& exchange) {
    exchange.context().AddTrailingMetadata("grpc-retry-pushback-ms",
                                           milliseconds);
    return Fail(code)(exchange);
  };
}

Handler Stall() {
  return [](Exchange& exchange) {
    exchange.ReadAll();
    return exchange.AwaitCancel();
  };
}

Handler Answer() {
  return [](Exchange& exchange) {
    exchange.Write(absl::StrJoin(exchange.ReadAll(), ","));
    return grpc::Status::OK;
  };
}

std::ostream& operator<<(std::ostream& out, Route route) {
  constexpr std::array kNames = {"Tcp", "InProcess", "BehindLock", "BeforeLock",
                                 "BeforeDeferral"};
  return out << kNames[static_cast<int>(route)];
}

// On the wire every kind of call is a bidirectional stream.
class Server::Service final : public grpc::Service {
 public:
  explicit Service(Server& server) {
    for (const char* method : {"/echo.Echo/Unary", "/echo.Echo/Download",
                               "/echo.Echo/Upload", "/echo.Echo/Chat"}) {
      AddMethod(new grpc::internal::RpcServiceMethod(
          method, grpc::internal::RpcMethod::BIDI_STREAMING,
          new grpc::internal::BidiStreamingHandler<Service, echo::Note,
                                                   echo::Note>(
              [&server](Service*, grpc::ServerContext* context,
                        Exchange::Stream* stream) {
                return server.Serve(*context, *stream);
              },
              this)));
    }
  }
};

Server::Server(std::vector<Handler> script,
               std::shared_ptr<grpc::ServerCredentials> credentials,
               const std::optional<std::string>& address)
    : script_(std::move(script)),
      credentials_(std::move(credentials)),
      address_(address.value_or(port_.address())) {
  Start();
}

Server::~Server() { Stop(); }

void Server::Start() {
  // After a large write, shutting gRPC 1.51 down can take ten seconds.
  static std::once_flag kept_up;
  std::call_once(kept_up, grpc_init);
  service_ = std::make_unique<Service>(*this);
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address(), credentials_)
      .RegisterService(service_.get())
      .SetMaxReceiveMessageSize(64 << 20);
  server_ = builder.BuildAndStart();
  Require(server_ != nullptr, "listening on " + address());
}

void Server::Drain() {
  server_->Shutdown();
  Stop();
}

void Server::Stop() {
  if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
  server_.reset();
}

void Server::KeepNoVisits() {
  const std::lock_guard lock(mu_);
  keep_visits_ = false;
}

std::shared_ptr<grpc::Channel> Server::Connect(
    const Options& options, const grpc::ChannelArguments& arguments) const {
  return CreateChannel(address(), grpc::InsecureChannelCredentials(), options,
                       arguments);
}

std::shared_ptr<grpc::Channel> Server::ConnectBare() const {
  return grpc::CreateChannel(address(), grpc::InsecureChannelCredentials());
}

std::shared_ptr<grpc::Channel> Server::ConnectOver(
    Route route, const Options& options,
    const grpc::ChannelArguments& arguments) const {
  if (route == Route::kTcp) return Connect(options, arguments);
  Factories factories;
  if (route == Route::kBehindLockingInterceptor) factories.push_back(Locking());
  factories.push_back(NewInterceptorFactory(options));
  if (route == Route::kBeforeDeferringInterceptor) {
    factories.push_back(Deferring());
  } else if (route == Route::kBeforeLockingInterceptor) {
    factories.push_back(Locking());
  } else if (route == Route::kBehindLockingInterceptor) {
    factories.push_back(Spy([](Ops&) {}));
  }
  return ConnectThrough(route, std::move(factories), arguments);
}

std::shared_ptr<grpc::Channel> Server::ConnectThrough(
    Route route, Factories factories,
    const grpc::ChannelArguments& arguments) const {
  if (route != Route::kInProcess) {
    return grpc::experimental::CreateCustomChannelWithInterceptors(
        address(), grpc::InsecureChannelCredentials(), arguments,
        std::move(factories));
  }
  return server_->experimental().InProcessChannelWithInterceptors(
      arguments, std::move(factories));
}

int Server::OpenDescriptor() const {
  std::array<int, 2> ends{};
  Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0,
                     ends.data()) == 0,
          "making a socket pair");
  grpc::AddInsecureChannelFromFd(server_.get(), ends[0]);
  return ends[1];
}

int Server::attempts() const {
  const std::lock_guard lock(mu_);
  return attempts_;
}

std::vector<Visit> Server::visits() const {
  const std::lock_guard lock(mu_);
  return visits_;
}

void Server::AwaitAttempts(int count) const {
  Await([&] { return attempts() >= count; }, "an attempt");
}

void Server::AwaitIdle() const {
  Await(
      [&] {
        const std::lock_guard lock(mu_);
        return running_ == 0;
      },
      "the server's attempts to end");
}

grpc::Status Server::Serve(grpc::ServerContext& context,
                           Exchange::Stream& stream) {
  Visit visit;
  for (const auto& [key, value] : context.client_metadata()) {
    visit.headers.emplace(Text(key), Text(value));
  }
  visit.deadline = absl::FromChrono(context.deadline());
  visit.authority = Text(context.ExperimentalGetAuthority());
  visit.peer = context.peer();

  std::unique_lock lock(mu_);
  const size_t index = attempts_++;
  ++running_;
  if (keep_visits_) visits_.push_back(std::move(visit));
  lock.unlock();

  Exchange exchange(static_cast<int>(index) + 1, context, stream,
                    [&](const echo::Note& note) {
                      const std::lock_guard guard(mu_);
                      if (!keep_visits_) return;
                      visits_[index].messages.push_back(note.text());
                    });
  grpc::Status status = script_[std::min(index, script_.size() - 1)](exchange);
  lock.lock();
  --running_;
  return status;
}

}  // namespace grpc_retry::test
