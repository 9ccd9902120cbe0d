#include "interceptor/src/sim/client.h"

#include <map>

#include "interceptor/src/call/call.h"
#include "interceptor/src/sim/fake_transport.h"

namespace grpc_retry::sim {
namespace {

internal::ChannelSetup SetupFor(const internal::Settings& settings) {
  internal::ChannelSetup setup;
  if (settings.targets.any()) {
    setup.targets =
        std::make_shared<internal::TargetList>("own", settings.targets.listed);
  }
  return setup;
}

}  // namespace

class Client::OneCall final : private Server,
                              private Witness,
                              private internal::Caller {
 public:
  OneCall(Client& client, const CallSpec& spec)
      : fleet_(client.fleet_),
        key_(spec.key),
        result_{client.world_.now().since_origin()},
        scheduler_(client.world_, client.calls_made_++),
        transport_({scheduler_, *this, *this, kKind, {}}, client.connections_),
        call_({ConfigFor(client.rules_.Current(), spec), kKind,
               scheduler_.Now() + spec.timeout, scheduler_.Now()},
              scheduler_, transport_, *this) {}

  void Start(const CallSpec& spec, std::function<void(const Result&)> on_end) {
    on_end_ = std::move(on_end);
    cancel_ = scheduler_.After(spec.cancel_after, [this] { call_.Cancel(); });
    internal::Request request;
    request.wait_for_ready = spec.wait_for_ready;
    if (spec.bytes > 0) {
      const grpc::Slice bytes(spec.bytes);
      request.message = {{&bytes, 1}, {}};
    }
    call_.Start(std::move(request));
    call_.Receive({nullptr, /*wants_headers=*/true, /*wants_message=*/true,
                   /*wants_status=*/true});
  }

 private:
  static constexpr internal::CallKind kKind = internal::CallKind::kUnary;

  static internal::CallConfig ConfigFor(
      const std::shared_ptr<const internal::ChannelRules>& channel,
      const CallSpec& spec) {
    const std::string& method = spec.method;
    std::shared_ptr<internal::ScopeState> scope;
    if (spec.target) {
      scope = std::make_shared<internal::ScopeState>(std::nullopt, spec.target);
    }
    const Rule* const rule = channel->settings->FindRule(method);
    return {channel,
            scope,
            rule != nullptr ? rule : &internal::NoRule(),
            {method.begin(), method.end()}};
  }

  internal::Balancing balancing() const override {
    return fleet_.balancer() == Balancer::kRoundRobin
               ? internal::Balancing::kSpreading
               : internal::Balancing::kSticky;
  }
  Script ScriptOn(internal::RouteId route, int attempt) override {
    const Fleet::Sent& sent = sent_[attempt] = fleet_.Send(route, key_);
    ++result_.sent;
    result_.route = route;
    if (sent.script.pushback_ms.value_or(-1) < 0) ++result_.runs;
    return sent.script;
  }
  Script ScriptFor(int attempt) override {
    return ScriptOn(internal::RouteId::kOwn, attempt);
  }
  void OnSpareDropped() override { fleet_.DropSpare(); }
  grpc::ByteBuffer MessageFor(int /*attempt*/, int /*index*/) override {
    const grpc::Slice empty;
    return {&empty, 1};
  }

  void OnStart(int attempt, const internal::Request& /*request*/,
               Instant /*deadline*/) override {
    // An attempt that found no connection is made again under its number.
    result_.attempts.resize(attempt - 1);
    result_.attempts.push_back(scheduler_.Now().since_origin());
    scheduler_.Expect(result_.attempts.size() <= kMostAttempts,
                      "a call makes at most 10,000 attempts");
  }
  void OnEnd(int attempt, const internal::AttemptResult& result) override {
    if (const auto sent = sent_.extract(attempt)) {
      fleet_.OnEnd(sent.mapped(), result.status.error_code());
    }
  }

  void Deliver(const internal::Batch& /*batch*/,
               const internal::Answer& answer) override {
    scheduler_.Expect(result_.end == absl::InfiniteDuration(),
                      "a call ends once");
    result_.end = scheduler_.Now().since_origin();
    result_.status = answer.reply->status;
    result_.stop_reason = call_.stop_reason();
    result_.may_have_run =
        call_.failure() == nullptr || call_.failure()->may_have_run;
    scheduler_.world().Cancel(cancel_);
    on_end_(result_);
  }
  void ConfirmWrite(const internal::Batch& /*batch*/) override {}
  void FailWrite(const internal::Batch& /*batch*/) override {}

  Fleet& fleet_;
  const int key_;
  Result result_;
  std::function<void(const Result&)> on_end_;
  World::EventId cancel_;
  std::map<int, Fleet::Sent> sent_;
  FakeScheduler scheduler_;
  FakeTransport transport_;
  internal::Call call_;
};

Client::Client(World& world, const Options& options, Fleet& fleet)
    : world_(world),
      fleet_(fleet),
      rules_(
          std::make_shared<internal::Settings>(internal::Settings::Of(options)),
          SetupFor(internal::Settings::Of(options))) {}

Client::~Client() = default;

void Client::Call(const CallSpec& spec,
                  std::function<void(const Result&)> on_end) {
  const auto call = calls_.emplace(calls_.end(), *this, spec);
  call->Start(spec,
              [this, call, on_end = std::move(on_end)](const Result& result) {
                on_end(result);
                // By then, whatever was posted to the call has run.
                world_.Schedule(world_.now() + absl::Nanoseconds(1),
                                [this, call] { calls_.erase(call); });
              });
}

const Client::Result& Client::CallAt(absl::Duration time,
                                     const CallSpec& spec) {
  Result& result = results_.emplace_back(Result{time});
  world_.Schedule(Instant(time), [this, spec, &result] {
    Call(spec, [&result](const Result& ended) { result = ended; });
  });
  return result;
}

void Client::CallAtRate(absl::Duration from, absl::Duration until,
                        double per_second, const CallSpec& spec) {
  for (int n = 0; from + absl::Seconds(n / per_second) < until; ++n) {
    CallAt(from + absl::Nanoseconds(static_cast<int64_t>(1e9 * n / per_second)),
           spec);
  }
}

void Client::Disconnect(absl::Duration from, absl::Duration until) {
  Change(internal::RouteId::kOwn, FakeConnection::State::kFailed, from, until);
  Change(internal::RouteId::kSpare, FakeConnection::State::kFailed, from,
         until);
}

void Client::ConnectSlowly(absl::Duration from, absl::Duration own,
                           absl::Duration spare) {
  Change(internal::RouteId::kOwn, FakeConnection::State::kConnecting, from,
         own);
  Change(internal::RouteId::kSpare, FakeConnection::State::kConnecting, from,
         spare);
}

std::map<std::string, Health> Client::Troubles() const {
  const auto rules = rules_.Current();
  return rules->state->health().Troubles(rules->settings->protections,
                                         world_.now());
}

// A change at the start of the run comes before any call.
void Client::Change(internal::RouteId route, FakeConnection::State state,
                    absl::Duration from, absl::Duration until) {
  FakeConnection& connection = connections_[route];
  const auto begin = [&connection, state] { connection.Become(state); };
  if (from == absl::ZeroDuration()) {
    begin();
  } else {
    world_.Schedule(Instant(from), begin);
  }
  world_.Schedule(Instant(until), [&connection] { connection.Restore(); });
}

}  // namespace grpc_retry::sim
