#include "interceptor/src/testkit/faulty_attempts.h"

#include <algorithm>
#include <optional>
#include <string>

namespace grpc_retry::internal {
namespace {

using Setup = GrpcAttempt::Setup;

Setup With(const Setup& setup, CallScheduler& scheduler,
           Attempt::Listener& listener, const Request& request) {
  return {setup.factory, scheduler,      listener,    request,
          setup.number,  setup.deadline, setup.origin};
}

// An attempt that may have a real one inside. By default it passes everything
// on.
class Injected : public Attempt, protected Attempt::Listener {
 public:
  explicit Injected(const Setup& setup)
      : request_(setup.request),
        setup_(With(setup, setup.scheduler, *this, request_)),
        listener_(setup.listener) {}

  bool is_injected() const final { return true; }
  void Cancel() override {
    if (real_ != nullptr) real_->Cancel();
  }
  void Read() override {
    was_asked_ = true;
    if (real_ != nullptr) real_->Read();
  }
  void Send(const Message& message, grpc::WriteOptions options) final {
    real_->Send(message, options);
  }
  void SendClose() final { real_->SendClose(); }
  Headers CopyHeaders() final {
    return status_ ? Headers() : real_->CopyHeaders();
  }
  Reply CopyReply() final {
    return status_ ? ReplyOf(*status_) : real_->CopyReply();
  }
  std::string Peer(const grpc::Status& status) final {
    return status_ ? "" : real_->Peer(status);
  }

  void StartReal(CallKind kind) {
    real_ = StartAttempt(setup_, kind);
    if (was_asked_) real_->Read();
  }
  void FailSoon(const grpc::Status& status, Delivery delivery) {
    timer_ = setup_.scheduler.RunAt(
        Instant::Now(), [=, self = this] { self->Fail(status, delivery); });
  }

 protected:
  void OnStarted(Attempt& /*real*/) final { listener_.OnStarted(*this); }
  void OnHeaders(Attempt& /*real*/) override { listener_.OnHeaders(*this); }
  void OnMessage(Attempt& /*real*/, grpc::ByteBuffer& message) override {
    listener_.OnMessage(*this, message);
  }
  void OnWritable(Attempt& /*real*/, bool ok) final {
    listener_.OnWritable(*this, ok);
  }
  void OnEnd(Attempt& /*real*/, const AttemptResult& result) override {
    listener_.OnEnd(*this, result);
  }

  // The listener destroys this.
  void Fail(const grpc::Status& status, Delivery delivery) {
    listener_.OnEnd(*this, {status_.emplace(status),
                            {},
                            /*has_parent=*/false,
                            StatusSource::kUnknown,
                            delivery == Delivery::kNeverSent});
  }

  const Request request_;
  const Setup setup_;
  std::unique_ptr<Attempt> real_;
  Timer timer_;

 private:
  Attempt::Listener& listener_;
  bool was_asked_ = false;
  std::optional<grpc::Status> status_;  // If it has ended with one of its own.
};

class Deaf final : public Injected {
 public:
  Deaf(const Setup& setup, CallKind kind) : Injected(setup), kind_(kind) {
    StartReal(kind);
  }

 private:
  void OnHeaders(Attempt& /*real*/) override {}
  void OnMessage(Attempt& real, grpc::ByteBuffer& /*message*/) override {
    if (StreamsReplies(kind_)) return real.Cancel();
    real.Read();
  }
  void OnEnd(Attempt& /*real*/, const AttemptResult& result) override {
    Fail({grpc::UNAVAILABLE, "injected: the reply was lost"},
         result.start_failed ? Delivery::kNeverSent : Delivery::kMayHaveRun);
  }

  const CallKind kind_;
};

class Slow final : public Injected {
 public:
  Slow(const Setup& setup, CallKind kind, absl::Duration delay)
      : Injected(setup) {
    timer_ =
        setup.scheduler.RunAt(std::min(Instant::Now() + delay, setup.deadline),
                              [this, kind] { StartReal(kind); });
  }

  void Cancel() override {
    if (real_ != nullptr) return real_->Cancel();
    FailSoon(grpc::Status::CANCELLED, Delivery::kNeverSent);
  }
};

// A real attempt that belongs to no call. It keeps itself, and its channel,
// until the server ends it. A stream of replies is cut at its first.
class Stray final : public CallScheduler, private Attempt::Listener {
 public:
  Stray(const Setup& setup, CallKind kind)
      : CallScheduler(setup.scheduler.channel(),
                      setup.scheduler.loop().depth()),
        kind_(kind) {}

  void Start(const Setup& setup) {
    if (!Attach()) return;
    origin_ = setup.origin;
    attempt_ = StartAttempt(With(setup, *this, *this, setup.request), kind_);
    attempt_->Read();
  }

 private:
  void OnHeaders(Attempt& /*attempt*/) override {}
  void OnMessage(Attempt& attempt, grpc::ByteBuffer& /*message*/) override {
    attempt.Cancel();
  }
  void OnWritable(Attempt& /*attempt*/, bool /*ok*/) override {}
  void OnEnd(Attempt& /*attempt*/, const AttemptResult& /*result*/) override {
    attempt_.reset();
    Detach();
    origin_.reset();
  }

  const CallKind kind_;
  std::shared_ptr<AttemptFactory> origin_;
  std::unique_ptr<Attempt> attempt_;
};

}  // namespace

std::unique_ptr<Attempt> StartUnsentAttempt(const Setup& setup) {
  auto attempt = std::make_unique<Injected>(setup);
  attempt->FailSoon({grpc::UNAVAILABLE, "injected: it was never sent"},
                    Delivery::kNeverSent);
  return attempt;
}

std::unique_ptr<Attempt> StartStrayAttempt(const Setup& setup, CallKind kind) {
  const auto stray = std::make_shared<Stray>(setup, kind);
  stray->Run([&] { stray->Start(setup); });
  auto attempt = std::make_unique<Injected>(setup);
  attempt->FailSoon(
      {grpc::UNAVAILABLE, "injected: the server is still running it"},
      Delivery::kMayHaveRun);
  return attempt;
}

std::unique_ptr<Attempt> StartDeafAttempt(const Setup& setup, CallKind kind) {
  return std::make_unique<Deaf>(setup, kind);
}

std::unique_ptr<Attempt> StartSlowAttempt(const Setup& setup, CallKind kind,
                                          absl::Duration delay) {
  return std::make_unique<Slow>(setup, kind, delay);
}

}  // namespace grpc_retry::internal
