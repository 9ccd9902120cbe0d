// What most tests of calls need.
#ifndef GRPC_RETRY_TESTS_CALLS_COMMON_H_
#define GRPC_RETRY_TESTS_CALLS_COMMON_H_

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/streams.h"

namespace grpc_retry::test {

using absl::Hours;
using absl::Milliseconds;
using absl::Minutes;
using absl::Seconds;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A policy whose first delay no test outlives.
inline Policy LongDelay() { return Constant(Hours(1)); }

// Lets a test wait until attempts and calls have ended.
class Watcher final : public Observer {
 public:
  void OnAttemptEnd(absl::string_view, const AttemptRecord&) override {
    ++attempts;
  }
  void OnCallEnd(absl::string_view, const CallSummary&) override { ++calls; }
  void OnHealthChange(const HealthChange& change) override {
    const std::lock_guard lock(mu_);
    changes_.push_back(testing::PrintToString(change));
  }

  // Each as it prints.
  Texts changes() const {
    const std::lock_guard lock(mu_);
    return changes_;
  }
  bool HasHeard(absl::string_view text) const {
    return absl::StrContains(absl::StrJoin(changes(), "\n"), text);
  }
  void AwaitChange(const std::string& text) const {
    Await([&] { return HasHeard(text); }, text);
  }
  void AwaitAttempts(int count) const {
    Await([&] { return attempts >= count; }, "an attempt to end");
  }

  std::atomic<int> attempts{0};
  std::atomic<int> calls{0};

 private:
  mutable std::mutex mu_;
  Texts changes_;
};

inline std::vector<absl::Duration> DelaysIn(const CallRecord& record) {
  std::vector<absl::Duration> delays;
  for (const AttemptRecord& attempt : record.attempts) {
    if (attempt.delay) delays.push_back(*attempt.delay);
  }
  return delays;
}

inline StopReason ReasonIn(const CallScope& scope) {
  return scope.record().summary.value().stop_reason;
}

template <typename Function>
auto InBackground(Function function) {
  return std::async(std::launch::async, std::move(function));
}

// The same delay as LongDelay(), for a test that must know when it has begun
// and has no observer.
class NotedDelay {
 public:
  Policy policy() const { return Policy(noter_); }
  void AwaitStart() const {
    Await([&] { return noter_->chosen.load(); }, "the delay");
  }

 private:
  struct Noter final : Policy::Interface {
    Decision Decide(const Failure& failure) const override {
      chosen = true;
      return LongDelay().Decide(failure);
    }
    mutable std::atomic<bool> chosen{false};
  };
  const std::shared_ptr<Noter> noter_ = std::make_shared<Noter>();
};

// Whether a bare channel ever hands over headers for a reply that has only
// trailers. In process, gRPC 1.51 mostly does, as a race decides.
inline bool TrailersCanPassForHeaders(Route route) {
  Server server({Fail()});
  const ChannelPtr bare = server.ConnectThrough(route, {});
  for (int i = 0; i < 1000; ++i) {
    grpc::ClientContext context;
    if (CallUnary(Style::kReactor, bare, context).headers_ok.value())
      return true;
  }
  return false;
}

// The cases that a suite runs.
enum class Cases {
  kAll,
  // Leaves out in-process callers that always ask for headers, which may commit
  // at any failure if TrailersCanPassForHeaders.
  kRetried,
  // For what needs a connection, and for slow tests.
  kTcp,
  // For what only a call that has been taken over does: it reads ahead, and it
  // retries while its caller is idle.
  kTakenOver,
};

inline bool AsksForHeaders(Style style) {
  return style == Style::kQueueHeadersFirst || style == Style::kReactor;
}
inline bool AsksForHeaders(Api api) { return api == Api::kCallback; }

template <typename Stub>
bool Includes(Cases cases, Route route, Stub stub) {
  switch (cases) {
    case Cases::kTcp:
      return route == Route::kTcp;
    case Cases::kTakenOver:
      return route == Route::kBehindLockingInterceptor;
    default:
      return cases == Cases::kAll || route != Route::kInProcess ||
             !AsksForHeaders(stub);
  }
}

// A test of one call. As for most users, the call has no CallScope and no
// observer, unless the test adds one.
template <typename... Parts>
class CallTest : public testing::TestWithParam<std::tuple<Route, Parts...>> {
 public:
  using Case = std::tuple<Route, Parts...>;

  static std::string Name(const testing::TestParamInfo<Case>& info) {
    return (testing::PrintToString(std::get<Route>(info.param)) + ... +
            testing::PrintToString(std::get<Parts>(info.param)));
  }

 protected:
  static Route route() { return std::get<Route>(CallTest::GetParam()); }
  static ChannelPtr Connect(const Server& server, const Options& options,
                            const grpc::ChannelArguments& arguments = {}) {
    return server.ConnectOver(route(), options, arguments);
  }
  static ChannelPtr ConnectBare(const Server& server) {
    return server.ConnectThrough(route(), {});
  }
  Options Watched(Options options) { return options.AddObserver(watcher_); }

  ChannelPtr channel_;
  grpc::ClientContext context_;
  const std::shared_ptr<Watcher> watcher_ = std::make_shared<Watcher>();
};

// A test of one unary call, for each route and style of stub.
class EachStyle : public CallTest<Style> {
 public:
  static std::vector<Case> List(Cases cases) {
    std::vector<Case> list;
    for (const Route route : kRoutes) {
      for (const Style style : kStyles) {
        if (Includes(cases, route, style)) list.emplace_back(route, style);
      }
    }
    return list;
  }

 protected:
  static Style style() { return std::get<Style>(GetParam()); }

  Result Call(const ChannelPtr& channel, const std::string& text = "hi") {
    channel_ = channel;
    return CallUnary(style(), channel, context_, text);
  }
  std::future<Result> Start(const ChannelPtr& channel) {
    return InBackground([this, channel] { return Call(channel); });
  }
};

#define FOR_EACH_STYLE(Suite, cases)                                           \
  using Suite = EachStyle;                                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(EachStyle::List(cases)), \
                           EachStyle::Name)

// A test of one stream, for each route, style of stub and kind.
class EachStream : public CallTest<Api, Kind> {
 public:
  static std::vector<Case> List(Cases cases, const std::vector<Kind>& kinds) {
    std::vector<Case> list;
    for (const Route route : kRoutes) {
      for (const Api api : kApis) {
        if (!Includes(cases, route, api)) continue;
        for (const Kind kind : kinds) list.emplace_back(route, api, kind);
      }
    }
    return list;
  }

 protected:
  static Kind kind() { return std::get<Kind>(GetParam()); }
  static Api api() { return std::get<Api>(GetParam()); }

  Transcript Call(const ChannelPtr& channel, const Texts& texts) {
    channel_ = channel;
    return RunStream(kind(), api(), channel, context_, texts);
  }
  std::unique_ptr<Stream> Start(const ChannelPtr& channel) {
    channel_ = channel;
    return Open(kind(), api(), channel, context_);
  }
};

#define FOR_EACH_STREAM(Suite, cases, ...)                                \
  using Suite = EachStream;                                               \
  INSTANTIATE_TEST_SUITE_P(                                               \
      , Suite, testing::ValuesIn(EachStream::List(cases, {__VA_ARGS__})), \
      EachStream::Name)

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_CALLS_COMMON_H_
