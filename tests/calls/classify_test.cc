#include "interceptor/src/call/classify.h"

#include <functional>
#include <vector>

#include "gtest/gtest.h"

namespace grpc_retry::internal {
namespace {

// An attempt that a server answered, under the preset's settings. A row may
// change some of this.
struct Ended {
  AttemptOutcome Classified() {
    return Classify({status, trailers, has_parent, source, start_failed}, facts,
                    rule);
  }

  grpc::Status status;
  Trailers trailers{};
  bool has_parent = false;
  StatusSource source = StatusSource::kServer;
  bool start_failed = false;
  AttemptFacts facts{/*retries_transport_failures=*/true};
  Rule rule = DefaultPolicy();
};

struct Row {
  grpc::StatusCode code;
  const char* text;
  std::function<void(Ended&)> change;
  Cause cause;
  bool retryable;
  Delivery delivery = Delivery::kMayHaveRun;
};

constexpr char kNoConnection[] = "failed to connect to all addresses; refused";
constexpr auto U = grpc::UNAVAILABLE;

void FromServer(Ended& /*ended*/) {}
void FromClient(Ended& ended) { ended.source = StatusSource::kClient; }
void PushedBack(Ended& ended) {
  ended.trailers.emplace("grpc-retry-pushback-ms", "0");
}
void FromLinkerd(Ended& ended) {
  ended.trailers.emplace("l5d-proxy-error", "service in fail-fast");
}
void Unstarted(Ended& ended) { ended.start_failed = true; }
void WithParent(Ended& ended) { ended.has_parent = true; }

template <typename... Changes>
std::function<void(Ended&)> All(Changes... changes) {
  return [=](Ended& ended) { (changes(ended), ...); };
}

std::vector<Row> Rows() {
  using D = Delivery;
  const auto timed_out = [](Ended& e) { e.facts.timed_out = true; };
  const auto grpc_retries = [](Ended& e) { e.facts.grpc_retries = true; };
  return {
      {grpc::OK, "", FromServer, Cause::kOk, false},
      {grpc::OK, "", [](Ended& e) { e.facts.resumes_after_ok = true; },
       Cause::kEarlyOk, true},
      {U, "", [](Ended& e) { e.facts.answer_is_whole = true; }, Cause::kOk,
       false},
      {grpc::NOT_FOUND, "", FromServer, Cause::kApplication, false},
      {grpc::INTERNAL, "oops", FromServer, Cause::kApplication, false},
      {grpc::UNKNOWN, "oops", FromServer, Cause::kApplication, false},
      {grpc::DEADLINE_EXCEEDED, "", FromServer, Cause::kApplication, false},
      {grpc::RESOURCE_EXHAUSTED, "", FromServer, Cause::kOverload, false},
      {U, "Socket closed", FromClient, Cause::kUnavailable, true},

      // Only a pushback on a retryable status, with no message, is a refusal.
      {U, "", PushedBack, Cause::kUnavailable, true, D::kRefused},
      {grpc::RESOURCE_EXHAUSTED, "", PushedBack, Cause::kOverload, true,
       D::kRefused},
      {grpc::NOT_FOUND, "", PushedBack, Cause::kApplication, false},
      {U, "",
       [](Ended& e) { e.trailers.emplace("grpc-retry-pushback-ms", "-1"); },
       Cause::kUnavailable, true},
      {U, "", All(PushedBack, [](Ended& e) { e.facts.got_message = true; }),
       Cause::kUnavailable, true},
      {U, "", All(PushedBack, grpc_retries), Cause::kUnavailable, true},
      {grpc::DEADLINE_EXCEEDED, "", All(PushedBack, timed_out),
       Cause::kAttemptTimeout, true},

      // Text alone never shows that an attempt was not sent.
      {U, "no such name", Unstarted, Cause::kNoConnection, true, D::kNeverSent},
      {U, kNoConnection, FromClient, Cause::kNoConnection, true, D::kNeverSent},
      {U, kNoConnection, FromServer, Cause::kUnavailable, true},
      {U, kNoConnection, [](Ended& e) { e.source = StatusSource::kUnknown; },
       Cause::kUnavailable, true},
      {U, kNoConnection,
       All(FromClient, [](Ended& e) { e.facts.streams_requests = true; }),
       Cause::kUnavailable, true},
      {U, kNoConnection, All(FromClient, grpc_retries), Cause::kNoConnection,
       true},
      {grpc::DEADLINE_EXCEEDED, "", All(Unstarted, timed_out),
       Cause::kAttemptTimeout, true, D::kNeverSent},
      {U, "Getting metadata from plugin failed with error: no", Unstarted,
       Cause::kCredentials, true, D::kNeverSent},

      // Proxies and resets.
      {U, "Received http2 header with status: 502", FromServer, Cause::kProxy,
       true},
      {U, "Received http2 header with status: 504", FromServer,
       Cause::kUnavailable, true},
      {U, "no healthy upstream", FromServer, Cause::kProxy, true},
      {grpc::DEADLINE_EXCEEDED, "", FromLinkerd, Cause::kProxy, true},
      {grpc::PERMISSION_DENIED, "", FromLinkerd, Cause::kApplication, false},
      {grpc::UNKNOWN, "Stream removed", FromClient, Cause::kReset, true},
      {grpc::INTERNAL, "Received RST_STREAM with error code 2", FromClient,
       Cause::kReset, true},
      {grpc::CANCELLED, "CANCELLED", FromClient, Cause::kReset, true},
      {grpc::CANCELLED, "",
       [](Ended& e) { e.facts.retries_transport_failures = false; },
       Cause::kReset, false},

      // The caller, its deadline and its parent.
      {grpc::CANCELLED, "CANCELLED", [](Ended& e) { e.facts.cancelled = true; },
       Cause::kCancelled, false},
      {grpc::CANCELLED, "CANCELLED", All(WithParent, FromClient),
       Cause::kCancelled, false},
      {grpc::CANCELLED, "CANCELLED", WithParent, Cause::kReset, true},
      {grpc::DEADLINE_EXCEEDED, "Deadline Exceeded",
       All(WithParent, FromClient), Cause::kDeadline, false},
      {grpc::DEADLINE_EXCEEDED, "",
       [](Ended& e) { e.facts.near_deadline = true; }, Cause::kDeadline, false},

      // A predicate takes the place of the codes.
      {U, "",
       [](Ended& e) { e.rule.retry_if = [](auto&, auto&) { return false; }; },
       Cause::kUnavailable, false},
  };
}

TEST(Classify, GivesEachResultItsCauseAndItsDelivery) {
  int number = 0;
  for (const Row& row : Rows()) {
    SCOPED_TRACE(testing::Message() << "row " << number++ << ": " << row.text);
    Ended ended{{row.code, row.text}};
    row.change(ended);
    const AttemptOutcome outcome = ended.Classified();
    EXPECT_EQ(outcome.cause, row.cause);
    EXPECT_EQ(outcome.retryable, row.retryable);
    EXPECT_EQ(outcome.delivery, row.delivery);
  }
}

TEST(Classify, AnyTextFromAHandlerMayHaveRun) {
  for (const Row& row : Rows()) {
    EXPECT_EQ((Ended{{row.code, row.text}}.Classified().delivery),
              Delivery::kMayHaveRun)
        << row.text;
  }
}

}  // namespace
}  // namespace grpc_retry::internal
