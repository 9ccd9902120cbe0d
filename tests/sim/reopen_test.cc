// Endless uploads under Rule::reopen, through random breaks and outages.
#include <algorithm>
#include <vector>

#include "grpc_retry/counters.h"
#include "gtest/gtest.h"
#include "tests/sim/open_stream.h"
#include "tests/sim/random_server.h"
#include "tests/support/process.h"

namespace grpc_retry::sim {
namespace {

// The caller writes numbered messages, `pause` apart, and then closes.
class EndlessUpload final : private Server,
                            private Witness,
                            private internal::Caller {
 public:
  static constexpr int kBuffered = 10;

  struct Plan {
    int writes;
    absl::Duration pause;
    WhenFull when_full;
    size_t resend_last;
  };

  EndlessUpload(uint64_t seed, const Plan& plan)
      : plan_(plan),
        channel_(OptionsForHook(), seed),
        random_(channel_.world.random()),
        scheduler_(channel_.world, 0),
        transport_({scheduler_, *this, *this, kKind, {}}, channel_.connection),
        call_(channel_.NewRetryState(kKind), scheduler_, transport_, *this) {
    call_.Start({});
    call_.Receive({nullptr, /*wants_headers=*/true, /*wants_message=*/true,
                   /*wants_status=*/true});
    WriteLater();
  }

  World& world() { return channel_.world; }
  MethodCounts counts() const { return counters_->Snapshot().begin()->second; }
  int sent() const { return sent_; }
  int attempts() const { return attempts_; }
  absl::Duration longest_write() const { return longest_write_; }
  bool has_ended() const { return has_ended_; }

 private:
  static constexpr auto kKind = internal::CallKind::kClientStream;
  static constexpr int kOpening = -2;  // As a payload's `attempt`.
  using Bytes = grpc::ByteBuffer;

  Options OptionsForHook() {
    Rule rule(Backoff(plan_.pause, 10 * plan_.pause, 2));
    rule.idle_timeout = 5 * plan_.pause;
    rule.reopen = Reopen<Bytes>([this] {
      opening_is_due_ = true;
      return std::vector<Bytes>{Payload{kOpening, ++openings_}.ToBytes()};
    });
    rule.reopen.buffer_bytes = size_t{256} * kBuffered;
    rule.reopen.when_full = plan_.when_full;
    rule.reopen.resend_last = plan_.resend_last;
    return RecommendedOptions().SetChannelRule(rule).AddObserver(counters_);
  }

  void WriteLater() {
    scheduler_.After(plan_.pause, [this] {
      internal::Batch batch;
      internal::Write write;
      batch.sends_message = written_ < plan_.writes;
      if (batch.sends_message)
        write.message = {Payload{0, written_++}.ToBytes(), {}};
      write.close = closed_ = !batch.sends_message;
      write_start_ = scheduler_.Now();
      call_.Send(batch, std::move(write));
    });
  }
  void ConfirmWrite(const internal::Batch& /*batch*/) override {
    longest_write_ = std::max(longest_write_, scheduler_.Now() - write_start_);
    if (!closed_) WriteLater();
  }
  void FailWrite(const internal::Batch& /*batch*/) override {
    scheduler_.Expect(false, "no write fails");
  }
  void Deliver(const internal::Batch& /*batch*/,
               const internal::Answer& /*answer*/) override {
    has_ended_ = true;
  }

  // The first attempt stays up, so that the stream has made progress.
  Script ScriptFor(int attempt) override {
    Script script;
    script.code = closed_ ? grpc::OK : grpc::UNAVAILABLE;
    script.awaits_close = closed_;
    script.latency = attempt == 1 ? absl::Seconds(2)
                                  : plan_.pause * random_.Pick({0, 3, 40});
    if (attempt > 1 && !closed_ && random_.OneIn(5))
      script.writes_accepted = random_.Below(4);
    if (attempt > 1 && !closed_ && random_.OneIn(8))
      script.write_time = 100 * plan_.pause;
    return script;
  }
  Bytes MessageFor(int /*attempt*/, int /*index*/) override { return {}; }

  void OnStart(int attempt, const internal::Request& /*request*/,
               Instant /*deadline*/) override {
    attempts_ = attempt;
    latest_in_attempt_ = -1;
  }
  void OnEnd(int /*attempt*/,
             const internal::AttemptResult& /*result*/) override {
    if (channel_.connection.is_up() && random_.OneIn(4)) {
      channel_.DisconnectFor(plan_.pause * random_.Pick({1, 30, 500}));
    }
  }
  void OnSend(int /*attempt*/, const internal::Message& message) override {
    const Payload sent = Payload::From(message.bytes());
    if (std::exchange(opening_is_due_, false)) {
      return scheduler_.Expect(sent == Payload{kOpening, openings_},
                               "a fresh opening comes first");
    }
    scheduler_.Expect(sent.attempt == 0 && sent.index > latest_in_attempt_,
                      "an attempt sends the caller's writes in order");
    latest_in_attempt_ = sent.index;
    if (sent.index <= latest_) {
      return scheduler_.Expect(plan_.resend_last > 0,
                               "nothing is sent twice unless asked for");
    }
    scheduler_.Expect(
        sent.index == latest_ + 1 || plan_.when_full == WhenFull::kDropOldest,
        "a buffer that blocks skips no write");
    latest_ = sent.index;
    ++sent_;
  }

  const Plan plan_;
  const std::shared_ptr<Counters> counters_ = std::make_shared<Counters>();
  StreamChannel channel_;
  Random& random_;
  FakeScheduler scheduler_;
  FakeTransport transport_;

  int written_ = 0;
  bool closed_ = false;
  bool has_ended_ = false;
  Instant write_start_;
  absl::Duration longest_write_;
  int openings_ = 0;
  bool opening_is_due_ = false;
  int attempts_ = 0;
  int sent_ = 0;  // Different writes.
  int latest_ = -1;
  int latest_in_attempt_ = -1;

  internal::Call call_;
};

TEST(ReopenedUpload, SendsEachWriteOnceOrCountsItAsDropped) {
  int64_t dropped = 0;
  for (uint64_t seed = 1; seed <= 60; ++seed) {
    for (const WhenFull when_full : {WhenFull::kBlock, WhenFull::kDropOldest}) {
      EndlessUpload upload(seed, {300, absl::Milliseconds(100), when_full, 0});
      upload.world().Run();
      ASSERT_STREQ(upload.world().failure(), nullptr) << seed;
      ASSERT_TRUE(upload.has_ended()) << seed;
      ASSERT_EQ(upload.sent() + upload.counts().dropped_writes, 300) << seed;
      ASSERT_EQ(upload.counts().reopenings, upload.attempts() - 1) << seed;
      if (when_full == WhenFull::kBlock) {
        ASSERT_EQ(upload.sent(), 300) << seed;
      } else {
        // A write waits only for an attempt that is up, until its idle timeout.
        ASSERT_LE(upload.longest_write(), absl::Seconds(1)) << seed;
        dropped += upload.counts().dropped_writes;
      }
    }
  }
  EXPECT_GT(dropped, 0);
}

TEST(ReopenedUpload, KeepsItsOrderWhenItSendsTheLastFewAgain) {
  for (uint64_t seed = 1; seed <= 60; ++seed) {
    EndlessUpload upload(seed,
                         {300, absl::Milliseconds(100), WhenFull::kBlock, 3});
    upload.world().Run();
    ASSERT_STREQ(upload.world().failure(), nullptr) << seed;
    ASSERT_EQ(upload.sent(), 300) << seed;
  }
}

TEST(ReopenedUpload, KeepsItsMemoryFlatForAYear) {
  constexpr absl::Duration kPause = absl::Minutes(10);
  constexpr absl::Duration kYear = absl::Hours(365 * 24);
  EndlessUpload upload(
      1, {static_cast<int>(kYear / kPause), kPause, WhenFull::kDropOldest, 1});
  std::vector<int64_t> heap(12);
  for (int month = 0; month < 12; ++month) {
    upload.world().Schedule(Instant(kYear * (month + 1) / 12), [&, month] {
      heap[month] = test::CurrentUsage().heap_bytes;
    });
  }
  upload.world().Run();
  EXPECT_STREQ(upload.world().failure(), nullptr);
  EXPECT_GT(upload.attempts(), 500);
  EXPECT_LT(*std::max_element(heap.begin(), heap.end()) - heap.front(), 10'000);
}

}  // namespace
}  // namespace grpc_retry::sim
