#include "interceptor/src/sim/fake_attempt.h"

#include <algorithm>
#include <string>
#include <utility>

namespace grpc_retry::sim {

FakeAttempt::FakeAttempt(CallLink& link, int number, Instant deadline,
                         Listener& listener)
    : link_(link),
      scheduler_(link.scheduler),
      number_(number),
      deadline_(deadline),
      listener_(listener) {
  ++link_.attempts_alive;
  script_.unsent = true;
  ExpireAtDeadline();
}

void FakeAttempt::Begin(const Script& script) {
  script_ = script;
  deadline_ = deadline_ - script.clock_skew;
  StepAfter(script_.latency);
  ExpireAtDeadline();
  if (StreamsRequests(link_.kind)) {
    write_ = scheduler_.After(script_.write_time, [this] { FinishWrite(); });
  }
  if (connecting_ != nullptr && !script.unsent) listener_.OnStarted(*this);
}

void FakeAttempt::ExpireAtDeadline() {
  scheduler_.world().Cancel(expiry_);
  expiry_ = scheduler_.Schedule(std::min(deadline_, link_.parent.end),
                                [this] { Expire(); });
}

FakeAttempt::~FakeAttempt() {
  --link_.attempts_alive;
  CancelEvents();
}

void FakeAttempt::Abort(grpc::StatusCode code) {
  scheduler_.Note("cancels attempt ", number_);
  link_.witness.OnCancel(number_);
  if (std::exchange(aborted_, true)) return;
  connecting_.reset();
  abort_ = scheduler_.After(script_.cancel_lag,
                            [this, code] { End(code, Cause::kClient); });
}

void FakeAttempt::Read() {
  scheduler_.Expect(!std::exchange(asked_, true), "one Read at a time");
  link_.witness.OnRead(number_);
  if (std::exchange(overdue_, false)) {
    expiry_ = scheduler_.After({}, [this] { Expire(); });
  }
  if (waiting_ == Waiting::kForRead) StepAfter({});
}

void FakeAttempt::Send(const internal::Message& message,
                       grpc::WriteOptions options) {
  link_.witness.OnSend(number_, message);
  if (options.is_last_message()) return SendClose();
  BeginWrite();
}

void FakeAttempt::SendClose() {
  link_.witness.OnSendClose(number_);
  BeginWrite();
  closing_ = true;
}

internal::Headers FakeAttempt::CopyHeaders() {
  using Kind = internal::Headers::Kind;
  scheduler_.Expect(sent_headers_ || status_ != nullptr,
                    "headers are copied only once they have come");
  internal::Headers headers;
  headers.kind = sent_headers_ ? Kind::kFromServer : Kind::kTrailersOnly;
  if (script_.is_cut && !sent_headers_) headers.kind = Kind::kFailed;
  headers.metadata.emplace(kAttemptKey, std::to_string(number_));
  return headers;
}

internal::Reply FakeAttempt::CopyReply() {
  scheduler_.Expect(status_ != nullptr, "a reply is copied only in OnEnd");
  if (status_ == nullptr) return {};
  return {CopyHeaders(), *status_, {}, std::to_string(number_)};
}

void FakeAttempt::EndRequests() {
  requests_ended_ = true;
  if (waiting_ == Waiting::kForClose) StepAfter(script_.gap);
}

void FakeAttempt::StepAfter(absl::Duration delay) {
  waiting_ = Waiting::kNo;
  step_ = scheduler_.After(delay, [this] { Step(); });
}

void FakeAttempt::Step() {
  if (!sent_headers_ && (script_.sends_headers || script_.messages > 0)) {
    sent_headers_ = true;
    StepAfter(script_.gap);
    scheduler_.Note("attempt ", number_, " gets headers");
    link_.witness.OnHeaders(number_);
    listener_.OnHeaders(*this);
  } else if (messages_sent_ < script_.messages) {
    if (!std::exchange(asked_, false) &&
        link_.kind != internal::CallKind::kUnary) {
      waiting_ = Waiting::kForRead;
      return;
    }
    StepAfter(script_.gap);
    scheduler_.Note("attempt ", number_, " gets message ", messages_sent_);
    grpc::ByteBuffer message =
        link_.server.MessageFor(number_, messages_sent_++);
    link_.witness.OnMessage(number_, message);
    listener_.OnMessage(*this, message);
  } else if (script_.awaits_close && !requests_ended_) {
    waiting_ = Waiting::kForClose;
  } else {
    End(script_.code, Cause::kServer);
  }
}

void FakeAttempt::BeginWrite() {
  scheduler_.Note("attempt ", number_, " starts write ", writes_);
  scheduler_.Expect(std::exchange(writable_, false) && !closing_,
                    "a Send follows an OnWritable, and never the half-close");
  ++writes_;
  scheduler_.world().Cancel(write_);
  write_ = scheduler_.After(script_.write_time, [this] { FinishWrite(); });
}

void FakeAttempt::FinishWrite() {
  writable_ = writes_ <= script_.writes_accepted;
  if (closing_ || !writable_) EndRequests();
  scheduler_.Note("attempt ", number_, writable_ ? " can" : " cannot",
                  " write");
  link_.witness.OnWritable(number_, writable_);
  listener_.OnWritable(*this, writable_);
}

void FakeAttempt::Expire() {
  if (waiting_ == Waiting::kForRead) {
    overdue_ = true;
  } else if (link_.parent.end <= deadline_) {
    End(link_.parent.code, Cause::kParent);
  } else {
    End(grpc::DEADLINE_EXCEEDED, Cause::kClient);
  }
}

// The listener destroys the attempt, so the result is made of locals.
void FakeAttempt::End(grpc::StatusCode code, Cause cause) {
  CancelEvents();
  // The other two texts are gRPC's own.
  grpc::Status status(code, cause == Cause::kServer   ? script_.error_message
                            : code == grpc::CANCELLED ? "CANCELLED"
                                                      : "Deadline Exceeded");
  status_ = &status;
  std::string pushback;
  Trailers trailers;
  if (cause == Cause::kServer && script_.pushback_ms) {
    pushback = std::to_string(*script_.pushback_ms);
    trailers.emplace("grpc-retry-pushback-ms", pushback);
  }
  const internal::AttemptResult result{
      status, trailers, /*has_parent=*/cause == Cause::kParent,
      cause == Cause::kServer && !script_.unsent
          ? internal::StatusSource::kServer
          : internal::StatusSource::kClient,
      /*start_failed=*/script_.unsent};
  scheduler_.Note("attempt ", number_, " ends with code ",
                  static_cast<int>(code), pushback.empty() ? "" : ", pushback ",
                  pushback, result.has_parent ? ", as its parent did" : "");
  link_.witness.OnEnd(number_, result);
  listener_.OnEnd(*this, result);
}

void FakeAttempt::CancelEvents() {
  connecting_.reset();
  for (const World::EventId event : {step_, write_, expiry_, abort_}) {
    scheduler_.world().Cancel(event);
  }
}

}  // namespace grpc_retry::sim
