#include "tests/support/storm.h"

#include <algorithm>
#include <future>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"

namespace grpc_retry::test {
namespace {

using testkit::SeededRandom;

constexpr int kDownloadLength = 90;  // More than is read ahead.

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

std::string RunStormStream(Kind kind, ChannelPtr channel,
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
  if (api != Api::kCallback && Below(10, random) == 0) return "";
  Texts got = stream->ReadAll();
  const Result result = stream->Finish();
  if (kind == Kind::kDownload) {
    return Compare(got, Numbers(kDownloadLength), result.status);
  }
  if (kind == Kind::kChat) return Compare(got, texts, result.status);
  // A server answers an upload that a cancel cut short, too.
  if (!result.status.ok()) return "";
  return Compare({result.reply}, {absl::StrJoin(texts, ",")}, result.status);
}

}  // namespace

Handler StormHandler() {
  return [](Exchange& exchange) -> grpc::Status {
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
  };
}

StormCall MakeStormCall(ChannelPtr channel, SeededRandom& random) {
  const bool streams = Below(2, random) == 0;
  const Kind kind = kKinds[Below(3, random)];
  grpc::ClientContext context;
  context.AddMetadata("seed", absl::StrCat(random(), "-"));
  if (streams && kind == Kind::kDownload)
    context.AddMetadata("kind", "download");
  if (streams && kind == Kind::kChat) context.AddMetadata("kind", "chat");
  SetTimeout(context, absl::Microseconds(Below(
                          Below(5, random) == 0 ? 10'000 : 500'000, random)));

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
    scope.emplace(context, std::move(rule));
  }
  std::future<void> canceller;
  if (Below(5, random) == 0) {
    canceller = std::async(std::launch::async,
                           [&context, micros = Below(10'000, random)] {
                             absl::SleepFor(absl::Microseconds(micros));
                             context.TryCancel();
                           });
  }

  StormCall call;
  if (streams) {
    call.fault = RunStormStream(kind, std::move(channel), context, random);
  } else {
    const std::string text = std::to_string(random());
    const Result result = CallUnary(kStyles[Below(kStyles.size(), random)],
                                    channel, context, text);
    if (result.status.ok()) {
      call.fault = Compare({result.reply}, {text}, result.status);
    }
  }
  call.lateness = absl::Now() - absl::FromChrono(context.deadline());
  return call;
}

}  // namespace grpc_retry::test
