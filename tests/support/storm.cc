#include "tests/support/storm.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"

namespace grpc_retry::test {
namespace {

using testkit::SeededRandom;

constexpr int kDownloadLength = 90;  // More than is read ahead.
// gRPC rounds a deadline, and moves it between clocks that it reads in turn.
constexpr absl::Duration kTimerSlack = absl::Milliseconds(25);

int Below(int limit, SeededRandom& random) {
  return static_cast<int>(random() % limit);
}

Texts Numbers(int count) {
  Texts texts;
  for (int i = 0; i < count; ++i) texts.push_back(std::to_string(i));
  return texts;
}

std::string HeaderOf(Exchange& exchange, const std::string& key) {
  return absl::StrJoin(ValuesOf(exchange.context().client_metadata(), key), "");
}

// Answers, but breaks off after `steps` messages of a stream.
grpc::Status AnswerFor(int steps, Exchange& exchange) {
  const std::string kind = HeaderOf(exchange, "kind");
  if (kind == "download") {
    const int64_t first = exchange.Read().value_or(echo::Note()).number();
    for (int64_t i = first; i < kDownloadLength; ++i) {
      if (steps-- == 0) return {grpc::UNAVAILABLE, "broke off"};
      exchange.Write(std::to_string(i), i);
    }
    return grpc::Status::OK;
  }
  Texts texts;
  while (const std::optional<echo::Note> note = exchange.Read()) {
    if (steps-- == 0) return {grpc::UNAVAILABLE, "broke off"};
    texts.push_back(note->text());
    if (kind == "chat") exchange.Write(note->text());
  }
  if (kind != "chat") exchange.Write(absl::StrJoin(texts, ","));
  return grpc::Status::OK;
}

Rule RandomRule(SeededRandom& random) {
  const auto brief = [&] { return absl::Microseconds(Below(4000, random)); };
  const auto sometimes = [&] { return Below(4, random) == 0; };
  Rule rule(MaxTries(FullJitter(Constant(brief())), 1 + Below(8, random)));
  if (sometimes()) rule.attempt_timeout = brief() * 3;
  if (sometimes()) rule.timeout = brief() * 20;
  if (sometimes()) rule.wait_for_connection = brief() * 50;
  if (sometimes()) rule.hedging = Hedging{3, brief(), std::nullopt};
  if (rule.hedging && sometimes()) rule.hedging->max_extra_load = 0.2;
  if (sometimes()) {
    rule.before_retry = [](std::unique_ptr<NextAttempt> next) {
      std::thread([next = std::move(next)] {
        next->SetMetadata("token", "new");
      }).detach();
    };
  }
  rule.idempotency_key = sometimes();
  rule.at_most_once = Below(16, random) == 0;
  return rule;
}

// A success gives all that is expected, and a failure a first part of it.
std::string Compare(const Texts& got, const Texts& expected,
                    const grpc::Status& status) {
  const auto ends =
      std::mismatch(got.begin(), got.end(), expected.begin(), expected.end());
  if (ends.first == got.end() &&
      (ends.second == expected.end() || !status.ok())) {
    return "";
  }
  return absl::StrCat("code ", status.error_code(), " came with [",
                      absl::StrJoin(got, " "), "] in place of [",
                      absl::StrJoin(expected, " "), "]");
}

struct Ending {
  grpc::Status status;  // OK for a stream that was abandoned.
  std::string fault;
};

Ending RunStormStream(Kind kind, ChannelPtr channel,
                      grpc::ClientContext& context, SeededRandom& random) {
  const Api api = kApis[Below(kApis.size(), random)];
  const auto stream = Open(kind, api, channel, context, MakeNote(""));
  channel.reset();
  if (Below(8, random) == 0) stream->AwaitHeaders();
  const Texts texts = Numbers(1 + Below(80, random));
  if (kind != Kind::kDownload) {
    const auto write = [&](const std::string& text) {
      return stream->Write(MakeNote(text));
    };
    if (std::all_of(texts.begin(), texts.end(), write)) stream->Close();
  }
  // gRPC does not let a reactor be abandoned.
  if (api != Api::kCallback && Below(10, random) == 0) return {};
  Texts got = stream->ReadAll();
  const Result result = stream->Finish();
  if (kind == Kind::kDownload) {
    return {result.status,
            Compare(got, Numbers(kDownloadLength), result.status)};
  }
  if (kind == Kind::kChat) {
    return {result.status, Compare(got, texts, result.status)};
  }
  // A server answers an upload that a cancel cut short, too.
  if (!result.status.ok()) return {result.status, ""};
  return {result.status,
          Compare({result.reply}, {absl::StrJoin(texts, ",")}, result.status)};
}

Ending RunStormUnary(const ChannelPtr& channel, grpc::ClientContext& context,
                     SeededRandom& random) {
  const std::string text = std::to_string(random());
  const Result result =
      CallUnary(kStyles[Below(kStyles.size(), random)], channel, context, text);
  if (!result.status.ok()) return {result.status, ""};
  return {result.status, Compare({result.reply}, {text}, result.status)};
}

// The message with which a server sends `code` to the call that has `seed`.
std::string Signature(const std::string& seed, grpc::StatusCode code) {
  return absl::StrCat("code ", code, " for ", seed);
}

// What happened to one call.
struct Circumstances {
  std::string seed;
  bool cancelled;
  absl::Duration elapsed;
  bool ended_by_server;
  StormHazards hazards;
};

bool Explains(const Circumstances& call, const grpc::Status& status) {
  const grpc::StatusCode code = status.error_code();
  if (code == grpc::OK) return true;
  if (call.hazards.calls_are_refused &&
      (code == grpc::UNAVAILABLE || code == grpc::DEADLINE_EXCEEDED)) {
    return true;
  }
  if (code == grpc::CANCELLED) return call.cancelled;
  if (code == grpc::DEADLINE_EXCEEDED) {
    // A busy gRPC server adds the timeout to a time that it has cached, and so
    // can end any call early, even a bare channel's.
    return call.ended_by_server ||
           call.elapsed + kTimerSlack >= call.hazards.shortest_timeout;
  }
  if (status.error_message() == Signature(call.seed, code)) return true;
  // gRPC reports a broken connection in either way.
  return call.hazards.servers_die &&
         (code == grpc::UNAVAILABLE ||
          status.error_message() == "Stream removed");
}

grpc::Status ServeAtRandom(Exchange& exchange) {
  SeededRandom random(std::hash<std::string>()(
      HeaderOf(exchange, "seed") + HeaderOf(exchange, "x-retry-attempt")));
  absl::SleepFor(absl::Microseconds(Below(1500, random)));
  switch (Below(24, random)) {
    case 0:
      return exchange.AwaitCancel();
    case 1:
      return Fail(grpc::INTERNAL)(exchange);
    case 2:
      return PushBack(std::to_string(Below(4, random) - 1))(exchange);
    case 3:
    case 4:
      return FailAfterHeaders()(exchange);
    case 5:
    case 6:
      return {grpc::UNAVAILABLE, "at once"};
    default:
      return AnswerFor(Below(Below(4, random) == 0 ? 3 : 200, random),
                       exchange);
  }
}

}  // namespace

Handler StormHandler() {
  return [](Exchange& exchange) {
    const grpc::StatusCode code = ServeAtRandom(exchange).error_code();
    if (code == grpc::OK) return grpc::Status::OK;
    return grpc::Status(code, Signature(HeaderOf(exchange, "seed"), code));
  };
}

StormCall MakeStormCall(ChannelPtr channel, SeededRandom& random,
                        StormHazards hazards) {
  const bool streams = Below(2, random) == 0;
  const Kind kind = kKinds[Below(3, random)];
  grpc::ClientContext context;
  const std::string seed = absl::StrCat(random(), "-");
  context.AddMetadata("seed", seed);
  if (streams && kind == Kind::kDownload)
    context.AddMetadata("kind", "download");
  if (streams && kind == Kind::kChat) context.AddMetadata("kind", "chat");
  const absl::Time start = absl::Now();
  const absl::Duration timeout = absl::Microseconds(
      Below(Below(5, random) == 0 ? 10'000 : 500'000, random));
  // gRPC converts a wall-clock deadline by reading two clocks. If the thread is
  // paused between the two, even a bare channel's call ends early.
  context.set_deadline(gpr_time_add(
      gpr_now(GPR_CLOCK_MONOTONIC),
      gpr_time_from_nanos(absl::ToInt64Nanoseconds(timeout), GPR_TIMESPAN)));

  std::optional<CallScope> scope;
  if (Below(4, random) != 0) {
    Rule rule = RandomRule(random);
    if (streams && kind == Kind::kDownload && Below(3, random) != 0) {
      rule.resume = Resume<echo::Note, echo::Note>(
          [](const echo::Note& note, echo::Note& next) {
            next.set_number(note.number() + 1);
            return Verdict::kDeliver;
          });
    }
    if (streams && kind != Kind::kDownload) rule.hedging.reset();
    hazards.shortest_timeout = std::min(rule.timeout, rule.attempt_timeout);
    scope.emplace(context, std::move(rule));
  }
  hazards.shortest_timeout = std::min(hazards.shortest_timeout, timeout);
  std::atomic<bool> cancelled{false};
  std::future<void> canceller;
  if (Below(5, random) == 0) {
    canceller =
        std::async(std::launch::async, [&, micros = Below(10'000, random)] {
          absl::SleepFor(absl::Microseconds(micros));
          cancelled = true;
          context.TryCancel();
        });
  }

  const Ending ending =
      streams ? RunStormStream(kind, std::move(channel), context, random)
              : RunStormUnary(channel, context, random);
  const absl::Time end = absl::Now();
  StormCall call{ending.fault, end - (start + timeout)};
  const bool ended_by_server =
      absl::StrContains(context.debug_error_string(), "received from peer ipv");
  if (!Explains({seed, cancelled, end - start, ended_by_server, hazards},
                ending.status)) {
    absl::StrAppend(
        &call.fault, "nothing explains code ", ending.status.error_code(), " (",
        ending.status.error_message(), ") after ",
        absl::FormatDuration(end - start), " of ",
        absl::FormatDuration(timeout), ": ", context.debug_error_string());
  }
  return call;
}

}  // namespace grpc_retry::test
