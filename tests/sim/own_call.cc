#include "tests/sim/own_call.h"

#include <utility>

namespace grpc_retry::sim {

using internal::Batch;

OwnCall::OwnCall(const CallLink& link, Instant deadline, internal::Call& call,
                 CallModel& model, Client& client)
    // The caller writes directly, so the attempt needs no OnWritable.
    : link_{link.scheduler, link.server, no_witness_,
            StreamsReplies(link.kind) ? CallKind::kServerStream
                                      : CallKind::kUnary,
            link.parent},
      scheduler_(link.scheduler),
      call_(call),
      model_(model),
      client_(client),
      kind_(link.kind),
      script_(link.server.ScriptFor(1)),
      attempt_(std::make_unique<FakeAttempt>(
          link_, 1, script_, deadline,
          static_cast<Attempt::Listener&>(*this))) {}

void OwnCall::OnReceiveBatch(const Batch& batch) {
  if (batch.wants_status) {
    status_batch_ = batch;
  } else {
    (batch.wants_message ? read_batch_ : headers_batch_) = batch;
  }
  Advance();
}

void OwnCall::OnSendBatch(const Batch& batch, internal::Write write) {
  if (stage_ == Stage::kDirect) {
    if (write.close && attempt_ != nullptr) attempt_->EndRequests();
    model_.OnWrite(write);
    if (!call_.ignores_own_traffic()) call_.OnOwnWrite(std::move(write));
    write = {};
    // A write fails once the server has finished, and the failure is held.
    const bool server_may_have_finished =
        attempt_ == nullptr || !script_.awaits_close;
    if (!server_may_have_finished || !scheduler_.world().random().OneIn(4)) {
      return client_.OnWritten(true);
    }
    scheduler_.Note("drains its own attempt");
    stage_ = Stage::kDraining;
  }
  write_batch_ = batch;
  parked_write_ = std::move(write);
  Advance();
}

void OwnCall::OnCallerCancel() {
  cancelled_ = true;
  if (attempt_ != nullptr) attempt_->Cancel();
  Advance();
}

void OwnCall::Cancel() {
  model_.OnCancel(1);
  if (attempt_ != nullptr) attempt_->Cancel();
}

void OwnCall::Expire() {
  model_.OnOwnExpire();
  if (attempt_ != nullptr) attempt_->Abort(grpc::DEADLINE_EXCEEDED);
}

void OwnCall::Finish() {
  scheduler_.Expect(stage_ == Stage::kHeld, "an own attempt finishes once");
  stage_ = Stage::kFinished;
  client_.OnOwnFinish(status_.error_code());
  scheduler_.After({}, [this] { Unpark(); });
}

internal::Headers OwnCall::CopyHeaders() {
  internal::Headers headers;
  headers.kind = internal::Headers::Kind::kFromServer;
  headers.metadata.emplace(FakeAttempt::kAttemptKey, "1");
  return headers;
}

internal::Reply OwnCall::CopyReply() {
  return {CopyHeaders(), status_, {}, "1"};
}

void OwnCall::OnHeaders(Attempt& /*attempt*/) {
  has_headers_ = true;
  Advance();
}

void OwnCall::OnMessage(Attempt& /*attempt*/, grpc::ByteBuffer& message) {
  reading_ = false;
  if (stage_ != Stage::kDirect || !read_batch_) {
    unread_.push_back(message);
  } else if (Offer(message)) {
    client_.OnReceived(*read_batch_, true);
    read_batch_.reset();
  }
  Advance();
}

void OwnCall::OnEnd(Attempt& /*attempt*/,
                    const internal::AttemptResult& result) {
  status_ = result.status;
  parent_ended_ = result.has_parent;
  source_ = result.source;
  start_failed_ = result.start_failed;
  for (const auto& [key, value] : result.trailers) {
    pushback_.assign(value.data(), value.size());
    trailers_.emplace(key, pushback_);
  }
  attempt_.reset();
  Advance();
}

void OwnCall::Advance() {
  if (stage_ >= Stage::kFinished) return Unpark();
  if (stage_ >= Stage::kReporting) return;
  if (stage_ == Stage::kDirect) OfferHeaders();
  if (attempt_ != nullptr) {
    const bool wanted = read_batch_ || stage_ == Stage::kDraining;
    if (wanted && !std::exchange(reading_, true)) attempt_->Read();
    return;
  }
  // The end of an idle caller's attempt goes unseen.
  if (!headers_batch_ && !read_batch_ && !status_batch_ && !write_batch_ &&
      !cancelled_) {
    return;
  }
  const bool drained = stage_ == Stage::kDraining && has_headers_;
  stage_ = Stage::kReporting;
  const absl::Duration until_poll = absl::Milliseconds(
      scheduler_.world().random().Pick({0, 0, 0, 0, 5, 200}));
  scheduler_.After(until_poll, [this, drained] {
    if (!drained) return ReportEnd();
    scheduler_.Note("reports the headers of its drained attempt");
    model_.OnHeaders(1);
    call_.OnHeaders(*this);
    scheduler_.After({}, [this] { ReportDrained(0); });
  });
}

void OwnCall::OfferHeaders() {
  if (!headers_batch_ || !has_headers_) return;
  const bool expected = model_.OnOwnHeaders();
  const bool accepted = call_.AcceptOwnHeaders();
  scheduler_.Expect(
      accepted == expected,
      "own headers are accepted unless the attempt was cancelled");
  if (!accepted) return;
  client_.OnReceived(*headers_batch_, false);
  headers_batch_.reset();
}

bool OwnCall::Offer(const grpc::ByteBuffer& message) {
  const bool expected = model_.OnOwnMessage(Payload::From(message));
  const bool accepted =
      (StreamsReplies(kind_) && call_.ignores_own_traffic()) ||
      call_.AcceptOwnMessage(message);
  scheduler_.Expect(
      accepted == expected,
      "the caller gets its own attempt's messages, if they count");
  return accepted;
}

void OwnCall::ReportEnd() {
  scheduler_.Note("sees that its own attempt ended");
  // A sole reply comes in the batch that has the status.
  for (const grpc::ByteBuffer& message : unread_) Offer(message);
  const internal::AttemptResult result{status_, trailers_, parent_ended_,
                                       source_, start_failed_};
  model_.OnEnd(1, result);
  const bool answers = model_.ending() && model_.ending()->attempt == 1;
  stage_ = Stage::kHeld;
  const bool taken_over =
      call_.OnOwnEnd(result) == internal::Call::Answerer::kCall;
  scheduler_.Expect(taken_over != answers,
                    "an own attempt answers just if its status is the call's");
  if (!taken_over) return;
  stage_ = Stage::kTakenOver;
  Unpark();
}

void OwnCall::ReportDrained(size_t next) {
  if (next < unread_.size()) {
    scheduler_.Note("reports drained message ", next);
    model_.OnMessage(1, unread_[next]);
    call_.OnMessage(*this, unread_[next]);
    scheduler_.After({}, [this, next] { ReportDrained(next + 1); });
    return;
  }
  scheduler_.Note("reports the end of its drained attempt");
  const internal::AttemptResult result{status_, trailers_, parent_ended_,
                                       source_, start_failed_};
  model_.OnEnd(1, result);
  call_.OnEnd(*this, result);
  stage_ = Stage::kTakenOver;
  scheduler_.After({}, [this] { Unpark(); });
}

void OwnCall::Unpark() {
  const bool taken_over = stage_ == Stage::kTakenOver;
  if (const auto batch = std::exchange(write_batch_, std::nullopt)) {
    taken_over ? client_.SendToCall(*batch, std::exchange(parked_write_, {}))
               : client_.OnWritten(false);
  }
  for (auto* parked : {&headers_batch_, &read_batch_, &status_batch_}) {
    if (const auto batch = std::exchange(*parked, std::nullopt)) {
      taken_over ? client_.ReceiveFromCall(*batch)
                 : client_.OnReceived(*batch, false);
    }
  }
}

}  // namespace grpc_retry::sim
