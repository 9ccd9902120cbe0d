#include "tests/sim/checked_call.h"

#include <algorithm>
#include <set>
#include <string>
#include <tuple>
#include <utility>

namespace grpc_retry::sim {
namespace {

auto FieldsOf(const AttemptRecord& attempt) {
  return std::tuple(attempt.number, attempt.hedge, attempt.status.error_code(),
                    attempt.start, attempt.duration, attempt.delay);
}

auto FieldsOf(const CallSummary& call) {
  return std::tuple(call.status.error_code(), call.stop_reason, call.attempts,
                    call.hedges, call.hedge_won, call.duration,
                    call.time_in_backoff);
}

bool AreAlike(const CallRecord& a, const CallRecord& b) {
  return a.summary && b.summary &&
         FieldsOf(*a.summary) == FieldsOf(*b.summary) &&
         std::equal(a.attempts.begin(), a.attempts.end(), b.attempts.begin(),
                    b.attempts.end(), [](const auto& x, const auto& y) {
                      return FieldsOf(x) == FieldsOf(y);
                    });
}

}  // namespace

// Counts one call's use of the channel's account. With no budget it allows all,
// which is how the model learns that a hedge was decided on.
class CheckedCall::AccountSpy final : public internal::BudgetAccount {
 public:
  AccountSpy(CheckedCall& call, std::shared_ptr<BudgetAccount> account)
      : call_(call), account_(std::move(account)) {}

  void RecordCall(Instant now) override {
    ++call_.account_use_.calls;
    if (account_) account_->RecordCall(now);
  }
  void RecordSuccess() override {
    ++call_.account_use_.successes;
    if (account_) account_->RecordSuccess();
  }
  int RecordFailure() override {
    ++call_.account_use_.failures;
    const int taken = account_ ? account_->RecordFailure() : 0;
    thousandths_owed_ += taken;
    return taken;
  }
  bool TrySpend(Instant now) override {
    const bool granted = !account_ || account_->TrySpend(now);
    if (granted) spent_.insert(now);
    call_.scheduler_.Note(granted ? "pays for" : "cannot pay for",
                          " an attempt");
    call_.model_.OnCharge(++call_.account_use_.charges, granted);
    return granted;
  }
  void Refund(const Charge& charge) override {
    thousandths_owed_ -= charge.thousandths_of_a_token;
    const bool was_spent = charge.spent_at == Instant::Never() ||
                           spent_.erase(charge.spent_at) == 1;
    call_.scheduler_.Expect(thousandths_owed_ >= 0 && was_spent,
                            "a call is given back only what it has paid");
    if (account_) account_->Refund(charge);
    call_.model_.OnRefund();
  }
  std::shared_ptr<BudgetAccount> Reopen(
      const BudgetAccount* previous) const override {
    return account_->Reopen(previous);
  }

 private:
  CheckedCall& call_;
  const std::shared_ptr<BudgetAccount> account_;
  int thousandths_owed_ = 0;  // To the call, at most.
  std::set<Instant> spent_;
};

CheckedCall::CheckedCall(World& world, int id, RandomChannel& channel,
                         const Traffic& traffic, Tally& tally)
    : channel_(channel),
      tally_(tally),
      random_(world.random()),
      scheduler_(world, id, this),
      method_(random_.Below(traffic.methods)),
      rules_(channel.rules()),
      setup_(DrawSetup()),
      model_(scheduler_, setup_),
      server_(random_, setup_.kind, traffic.failure_percent),
      caller_(scheduler_, setup_, *this),
      transport_({scheduler_, server_, model_, setup_.kind, setup_.parent},
                 channel.connection()) {
  BeforeEvent();
  Begin();
  AfterEvent();
}

CallSetup CheckedCall::DrawSetup() {
  RandomChannel::Version& version = channel_.version();
  CallSetup setup;
  setup.kind = random_.Pick({CallKind::kUnary, CallKind::kUnary,
                             CallKind::kUnary, CallKind::kServerStream,
                             CallKind::kClientStream, CallKind::kBidiStream});
  setup.headers_first = random_.OneIn(4);
  setup.known = &version.rules[method_];
  setup.replay = version.replay;
  setup.connection = &channel_.connection();
  setup.budget = &version.budget;
  has_observer_ = version.has_observer;

  if (random_.OneIn(64)) {
    scopes_rule_ = std::make_unique<KnownRule>(channel_.DrawRule());
    setup.known = scopes_rule_.get();
    scope_ = std::make_shared<internal::ScopeState>(scopes_rule_->rule);
  } else if (random_.OneIn(16)) {
    scope_ = std::make_shared<internal::ScopeState>(std::nullopt);
    if (random_.OneIn(4)) {
      // The method has no rule, and the scope only watches.
      scopes_rule_ = std::make_unique<KnownRule>();
      setup.known = scopes_rule_.get();
      setup.replay.per_call = 0;
      setup.budget = nullptr;
      has_observer_ = false;
    }
  }

  const Rule& rule = setup.known->rule;
  if (rule.hedging && rule.hedging->max_extra_load) {
    setup.tuner = &rules_->state->TunerFor(RandomChannel::kMethods[method_]);
    setup.hedges_earned = &channel_.hedges_earned(method_);
  }
  setup.start = scheduler_.Now();
  if (random_.OneIn(2)) {
    callers_deadline_ =
        setup.start + PickMs(random_, {0, 10, 20, 50, 200, 1000});
  }
  setup.deadline = std::min(callers_deadline_, setup.start + rule.timeout);
  if (random_.OneIn(8)) {
    setup.parent = {setup.start + PickMs(random_, {0, 1, 10, 20, 50, 500}),
                    random_.Pick({grpc::CANCELLED, grpc::DEADLINE_EXCEEDED})};
  }
  return setup;
}

internal::CallConfig CheckedCall::MakeConfig() {
  const absl::string_view method = RandomChannel::kMethods[method_];
  internal::CallConfig config{
      nullptr, scope_, &setup_.known->rule, {method.begin(), method.end()}};
  if (setup_.budget != nullptr) {
    if (scopes_rule_ == nullptr)
      config.rule = rules_->settings->FindRule(method);
    config.channel =
        std::make_shared<internal::ChannelRules>(internal::ChannelRules{
            rules_->settings,
            std::make_shared<AccountSpy>(*this, rules_->account),
            rules_->state});
    calls_rules_ = config.channel;
  }
  rules_.reset();
  return config;
}

void CheckedCall::Begin() {
  const Rule& rule = setup_.known->rule;
  scheduler_.Note(
      "begins: kind ", static_cast<int>(setup_.kind), ", ",
      setup_.known->max_tries, " tries, deadline in ",
      absl::ToDoubleMilliseconds(setup_.deadline - setup_.start),
      " ms, attempt timeout ", absl::ToDoubleMilliseconds(rule.attempt_timeout),
      " ms", rule.hedging ? ", hedged" : "", rule.resume ? ", resumable" : "",
      rule.at_most_once ? ", at most once" : "");
  if (scope_ != nullptr || has_observer_) model_.KeepRecord();
  if (random_.OneIn(32)) {
    scheduler_.WithholdThreadUntil(setup_.start +
                                   PickMs(random_, {5, 1000000}));
  }
  call_ = std::make_unique<internal::Call>(
      internal::RetryState(MakeConfig(), setup_.kind, callers_deadline_,
                           scheduler_.Now()),
      scheduler_, transport_, static_cast<Caller&>(*this));
  if (StreamsRequests(setup_.kind) && random_.OneIn(8)) {
    return caller_.BeginCorked();
  }
  const bool needs_timers =
      rule.hedging || rule.attempt_timeout != absl::InfiniteDuration();
  starts_own_attempt_ = (setup_.kind == CallKind::kUnary || !needs_timers) &&
                        channel_.connection().is_up() && random_.OneIn(2);
  caller_.Begin();
}

// ---- Checks ----

void CheckedCall::BeforeEvent() {
  channel_.SetRunningCall(this);
  model_.BeforeEvent();
}

void CheckedCall::AfterEvent() {
  model_.AfterEvent(*call_, account_use_);
  scheduler_.Expect(
      channel_.ReplayBytesAreExact(),
      "the channel counts just the bytes that are kept for replay");
  tally_.states.set(static_cast<size_t>(call_->state()));
  if (call_->wait()) tally_.waits.set(static_cast<size_t>(*call_->wait()));
  const std::optional<Ending>& ending = model_.ending();
  if (!ending || !model_.is_done() || std::exchange(ended_, true)) return;

  scheduler_.Note("is done: ", StopReasonName(ending->reason));
  CheckNothingIsLeft();
  CheckRecords();
  ++tally_.calls;
  tally_.stop_reasons.set(static_cast<size_t>(ending->reason));
  tally_.resumes += model_.resumes();
  if (setup_.tuner != nullptr) tally_.adaptive_hedges += model_.hedges();
}

void CheckedCall::CheckNothingIsLeft() {
  scheduler_.Expect(scheduler_.timers() == 0, "no timer outlives the call");
  scheduler_.Expect(!scheduler_.attached() && !transport_.is_open(),
                    "a call gives back its thread and its channel");
  scheduler_.Expect(calls_rules_.expired() && scope_.use_count() <= 1,
                    "a call lets go of its rules, hooks, observers and scope");
  scheduler_.Expect(!has_observer_ || observed_.summary.has_value(),
                    "observers hear of the end before the caller does");
}

void CheckedCall::CheckRecords() {
  if (has_observer_) {
    scheduler_.Expect(AreAlike(observed_, model_.Record()),
                      "an observer's record is exact");
  }
  if (scope_ != nullptr) {
    scheduler_.Expect(AreAlike(scope_->record(), model_.Record()),
                      "a scope's record is exact");
  }
}

void CheckedCall::ExpectFinished() {
  scheduler_.Expect(ended_ && !caller_.is_waiting(),
                    "every call ends, and every batch completes");
}

// ---- From the caller ----

void CheckedCall::Start(internal::Request request) {
  if (!starts_own_attempt_) {
    scheduler_.Note("starts");
    model_.OnCallStart();
    return call_->Start(std::move(request));
  }
  scheduler_.Note("starts its own attempt");
  // Either the bridge shortens the attempt's deadline, or the call enforces it.
  const bool call_enforces = setup_.deadline < callers_deadline_ &&
                             random_.OneIn(2) && scheduler_.Attach();
  const Instant deadline = call_enforces ? callers_deadline_ : setup_.deadline;
  own_ = std::make_unique<OwnCall>(
      CallLink{scheduler_, server_, model_, setup_.kind, setup_.parent},
      deadline, *call_, model_, static_cast<Client&>(*this));
  model_.OnOwnStart();
  call_->StartOwn(std::move(request), *own_, deadline);
  if (cancelled_) own_->OnCallerCancel();
}

void CheckedCall::Receive(const internal::Batch& batch) {
  scheduler_.Note("asks for", batch.wants_headers ? " headers" : "",
                  batch.wants_message ? " message" : "",
                  batch.wants_status ? " status" : "");
  own_ != nullptr ? own_->OnReceiveBatch(batch) : ReceiveFromCall(batch);
}

void CheckedCall::Send(const internal::Batch& batch, internal::Write write) {
  scheduler_.Note("writes", write.message ? " message" : "",
                  write.close ? " close" : "");
  own_ != nullptr ? own_->OnSendBatch(batch, std::move(write))
                  : SendToCall(batch, std::move(write));
}

void CheckedCall::Cancel() {
  scheduler_.Note("is cancelled");
  cancelled_ = true;
  model_.OnCallerCancel();
  call_->Cancel();
  if (own_ != nullptr) own_->OnCallerCancel();
}

void CheckedCall::ReceiveFromCall(const internal::Batch& batch) {
  model_.OnReceive(batch);
  call_->Receive(batch);
}

void CheckedCall::SendToCall(const internal::Batch& batch,
                             internal::Write write) {
  model_.OnSendBatch(batch, write);
  call_->Send(batch, std::move(write));
}

// ---- To the caller ----

void CheckedCall::Deliver(const internal::Batch& batch,
                          const internal::Answer& answer) {
  if (batch.wants_status) CheckNothingIsLeft();
  model_.OnDelivered(batch, answer);
  OnReceived(batch, answer.message != nullptr);
}

void CheckedCall::ConfirmWrite(const internal::Batch& batch) {
  model_.OnWriteDone(batch, true);
  OnWritten(true);
}

void CheckedCall::FailWrite(const internal::Batch& batch) {
  model_.OnWriteDone(batch, false);
  OnWritten(false);
}

void CheckedCall::OnReceived(const internal::Batch& batch, bool got_message) {
  scheduler_.Note("gets", batch.wants_headers ? " headers" : "",
                  got_message ? " message" : "",
                  batch.wants_status ? " status" : "");
  caller_.OnReceived(batch, got_message);
}

void CheckedCall::OnWritten(bool ok) {
  scheduler_.Note(ok ? "has written" : "fails to write");
  caller_.OnWritten(ok);
}

void CheckedCall::OnOwnFinish(grpc::StatusCode code) {
  CheckNothingIsLeft();
  const std::optional<Ending>& ending = model_.ending();
  scheduler_.Expect(ending && ending->attempt == 1 && ending->code == code,
                    "the caller gets the status of the attempt that answered");
}

// ---- The user's code ----

void CheckedCall::BeforeRetry(std::unique_ptr<NextAttempt> next) {
  const int hook = model_.OnHook(*next);
  scheduler_.Note("runs hook ", hook);
  next->SetMetadata(CallModel::kHookKey, std::to_string(hook));
  if (random_.OneIn(2)) return model_.OnHookReleased(hook);

  const int place = static_cast<int>(held_by_hook_.size());
  held_by_hook_.push_back(std::move(next));
  if (random_.OneIn(8)) {
    // The hook never lets go, so something else has to end the call.
    return caller_.CancelAfter(absl::Seconds(3));
  }
  scheduler_.After(PickMs(random_, {0, 1, 10, 50, 2000}), [this, hook, place] {
    scheduler_.Note("hook ", hook, " lets go");
    model_.OnHookReleased(hook);
    held_by_hook_[place].reset();
  });
}

void CheckedCall::OnAttemptEnd(absl::string_view method,
                               const AttemptRecord& attempt) {
  scheduler_.Expect(
      has_observer_ && !observed_.summary &&
          method == RandomChannel::kMethods[method_],
      "an observer hears of its own calls' attempts, then the end");
  observed_.attempts.push_back(attempt);
}

void CheckedCall::OnCallEnd(absl::string_view method, const CallSummary& call) {
  scheduler_.Expect(has_observer_ && !observed_.summary &&
                        method == RandomChannel::kMethods[method_],
                    "an observer hears once of the end of its own calls");
  observed_.summary = call;
}

}  // namespace grpc_retry::sim
