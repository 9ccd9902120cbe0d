#ifndef GRPC_RETRY_SRC_CALL_ATTEMPT_H_
#define GRPC_RETRY_SRC_CALL_ATTEMPT_H_

#include <memory>
#include <optional>

#include "interceptor/src/call/caller.h"
#include "interceptor/src/call/event_loop.h"
#include "interceptor/src/call/judge.h"
#include "interceptor/src/call/outbox.h"

namespace grpc_retry::internal {

// One try at a call, on serialized bytes. It lives on its loop's thread, and
// must live until its listener's OnEnd.
class Attempt {
 public:
  class Listener {
   public:
    // The server sent real headers.
    virtual void OnHeaders(Attempt& attempt) = 0;
    // May take `message`. Returns whether to read another before ResumeReading.
    virtual bool OnMessage(Attempt& attempt, grpc::ByteBuffer& message) = 0;
    // Every operation has completed. The listener destroys the attempt.
    virtual void OnEnd(Attempt& attempt) = 0;

   protected:
    ~Listener() = default;
  };

  struct Setup {
    Listener& listener;
    Origin& origin;
    EventLoop& loop;
    const Opening& opening;
    Ticket ticket;
    absl::Time deadline;
    absl::Duration timeout;  // Until the first message.
  };

  enum class Fate {
    kRunning,
    kTimedOut,   // Cancelled by its timeout.
    kDismissed,  // Cancelled because the call no longer needs it.
  };

  virtual ~Attempt() = default;

  virtual void ResumeReading() {}
  // Cancels it. Nothing more is passed on but OnEnd.
  void Dismiss() { Stop(Fate::kDismissed); }

  const Ticket& ticket() const { return ticket_; }
  Fate fate() const { return fate_; }
  const grpc::ClientContext& context() const { return context_; }
  bool has_headers() const {
    return fate_ == Fate::kRunning && headers_ == Headers::Kind::kFromServer;
  }
  // Once has_headers(), or in OnEnd.
  Headers CopyHeaders();
  // In OnEnd.
  const grpc::Status& status() const { return status_; }
  Reply CopyReply();

 protected:
  explicit Attempt(const Setup& setup);

  // Call it once the attempt is able to receive a message.
  void StartTimeout();
  void ReceiveHeaders(bool ok);
  bool ReceiveMessage(grpc::ByteBuffer& message);
  // Destroys this.
  void End();

  grpc::ClientContext context_;
  grpc::Status status_;

 private:
  void Stop(Fate fate);

  Listener& listener_;
  Origin& origin_;
  const Ticket ticket_;
  const EventLoop::Lease lease_;
  absl::Duration time_allowed_;  // Infinite once the timeout has started.
  EventLoop::Timer timeout_;
  Fate fate_ = Fate::kRunning;
  Headers::Kind headers_ = Headers::Kind::kFailed;
};

// A unary attempt tells of its headers only if it is asked to watch for them,
// which costs a second batch.
enum class HeaderTiming { kWithReply, kEarly };

std::unique_ptr<Attempt> StartUnaryAttempt(const Attempt::Setup& setup,
                                           HeaderTiming timing);

// Sends what `outbox` holds or, if that is null, the opening's one request. It
// passes on no message until ResumeReading.
std::unique_ptr<Attempt> StartStreamAttempt(const Attempt::Setup& setup,
                                            Outbox* outbox);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_ATTEMPT_H_
