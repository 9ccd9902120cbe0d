// What most tests of calls need.
#ifndef GRPC_RETRY_TESTS_CALLS_COMMON_H_
#define GRPC_RETRY_TESTS_CALLS_COMMON_H_

#include <atomic>
#include <future>
#include <memory>
#include <vector>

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

  void AwaitAttempts(int count) const {
    Await([&] { return attempts >= count; }, "an attempt to end");
  }

  std::atomic<int> attempts{0};
  std::atomic<int> calls{0};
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

// A test of one unary call, for each style of stub.
class EachStyle : public testing::TestWithParam<Style> {
 protected:
  Result Call(const ChannelPtr& channel, const std::string& text = "hi") {
    channel_ = channel;
    return CallUnary(GetParam(), channel, context_, text);
  }
  std::future<Result> Start(const ChannelPtr& channel) {
    return InBackground([this, channel] { return Call(channel); });
  }
  Options Watched(Options options) { return options.AddObserver(watcher_); }
  static bool AsksForHeaders() {
    return GetParam() == Style::kQueueHeadersFirst ||
           GetParam() == Style::kReactor;
  }

  ChannelPtr channel_;
  grpc::ClientContext context_;
  const CallScope scope_{context_};
  const std::shared_ptr<Watcher> watcher_ = std::make_shared<Watcher>();
};

#define FOR_EACH_STYLE(Suite)                                   \
  using Suite = EachStyle;                                      \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(kStyles), \
                           testing::PrintToStringParamName())

// A test of one stream, for each kind and style of stub.
class EachStream : public testing::TestWithParam<std::tuple<Kind, Api>> {
 public:
  static std::string Name(const testing::TestParamInfo<ParamType>& info) {
    return testing::PrintToString(std::get<Api>(info.param)) +
           testing::PrintToString(std::get<Kind>(info.param));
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
  Options Watched(Options options) { return options.AddObserver(watcher_); }

  ChannelPtr channel_;
  grpc::ClientContext context_;
  const CallScope scope_{context_};
  const std::shared_ptr<Watcher> watcher_ = std::make_shared<Watcher>();
};

#define FOR_EACH_STREAM(Suite, ...)                                       \
  using Suite = EachStream;                                               \
  INSTANTIATE_TEST_SUITE_P(, Suite,                                       \
                           testing::Combine(testing::Values(__VA_ARGS__), \
                                            testing::ValuesIn(kApis)),    \
                           EachStream::Name)

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_CALLS_COMMON_H_
