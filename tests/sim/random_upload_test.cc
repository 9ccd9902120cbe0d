// Uploads under ResumeBidi, through random breaks, stalls and acknowledgements.
#include <algorithm>
#include <set>

#include "gtest/gtest.h"
#include "tests/sim/open_stream.h"
#include "tests/sim/random_server.h"

namespace grpc_retry::sim {
namespace {

// The caller writes numbered messages. The server acknowledges any one that it
// has ever been sent, so often out of order, and before it is sent again.
class RandomUpload final : private Server,
                           private Witness,
                           private internal::Caller {
 public:
  static constexpr int kWrites = 40;

  RandomUpload(uint64_t seed, int writes_kept)
      : writes_kept_(writes_kept),
        channel_(OptionsForHook(), seed),
        random_(channel_.world.random()),
        scheduler_(channel_.world, 0),
        transport_({scheduler_, *this, *this, kKind, {}}, channel_.connection),
        call_(channel_.NewRetryState(kKind), scheduler_, transport_, *this) {
    call_.Start({});
    ReadLater();
    WriteLater();
    channel_.world.Run();
  }

  const char* failure() const { return channel_.world.failure(); }
  std::optional<grpc::StatusCode> code() const { return code_; }
  int acknowledged() const { return static_cast<int>(acknowledged_.size()); }

 private:
  static constexpr auto kKind = internal::CallKind::kBidiStream;
  static constexpr int kOpening = -2;  // As a payload's `attempt`.
  using Bytes = grpc::ByteBuffer;

  Options OptionsForHook() {
    Rule rule(Constant(absl::Milliseconds(1)));
    rule.idle_timeout = absl::Milliseconds(50);
    rule.timeout = absl::Hours(1);
    rule.resume_bidi = ResumeBidi<Bytes, Bytes>(
        [this](const Bytes& message, Replay<Bytes>& replay) {
          return OnAcknowledgement(Payload::From(message), replay);
        });
    return Options(rule).SetReplayLimits(size_t{256} * writes_kept_, 0);
  }

  Verdict OnAcknowledgement(const Payload& ack, Replay<Bytes>& replay) {
    scheduler_.Expect(
        replay.size() == offered_.size() && replay.attempt() == ack.attempt,
        "the hook sees the writes that were sent, and the attempt");
    for (size_t i = 0; i < replay.size(); ++i) {
      if (Payload::From(replay.at(i)).index != ack.index) continue;
      replay.Acknowledge(i);
      offered_.erase(ack.index);
      acknowledged_.insert(ack.index);
    }
    opening_size_ = random_.Below(3);
    replay.opening().clear();
    for (int i = 0; i < opening_size_; ++i) {
      replay.opening().push_back(Payload{kOpening, i}.ToBytes());
    }
    return acknowledged() == kWrites ? Verdict::kDeliverLast : Verdict::kDrop;
  }

  void WriteLater() {
    scheduler_.After(PickMs(random_, {0, 0, 1, 20}), [this] {
      internal::Batch batch;
      internal::Write write;
      batch.sends_message = written_ < kWrites;
      if (batch.sends_message) {
        write.message = {Payload{0, written_++}.ToBytes(), {}};
      }
      write.close = closed_ =
          written_ == kWrites && (!batch.sends_message || random_.OneIn(2));
      call_.Send(batch, std::move(write));
    });
  }
  void ConfirmWrite(const internal::Batch& /*batch*/) override {
    if (closed_) return;
    scheduler_.Expect(written_ - acknowledged() <= writes_kept_,
                      "a write waits while the buffer is full");
    WriteLater();
  }
  void FailWrite(const internal::Batch& /*batch*/) override {
    scheduler_.Expect(acknowledged() == kWrites, "no write fails that matters");
  }
  void ReadLater() {
    scheduler_.After({}, [this] {
      call_.Receive({nullptr, /*wants_headers=*/false, /*wants_message=*/true});
    });
  }
  void Deliver(const internal::Batch& /*batch*/,
               const internal::Answer& answer) override {
    if (answer.message != nullptr) return ReadLater();
    code_ = answer.reply->status.error_code();
  }

  Script ScriptFor(int /*attempt*/) override {
    Script script;
    script.latency = PickMs(random_, {0, 1, 10, 100});
    script.gap = PickMs(random_, {0, 1, 1, 10});
    script.write_time = PickMs(random_, {0, 1, 1, 10});
    script.cancel_lag = PickMs(random_, {0, 1});
    script.messages = random_.Below(12);
    script.awaits_close = random_.OneIn(4);
    script.code = grpc::UNAVAILABLE;
    if (random_.OneIn(4)) script.writes_accepted = random_.Below(6) - 1;
    return script;
  }
  Bytes MessageFor(int attempt, int /*index*/) override {
    if (offered_.empty()) return Payload{attempt, -1}.ToBytes();
    const int choice = random_.Below(static_cast<int>(offered_.size()));
    return Payload{attempt, *std::next(offered_.begin(), choice)}.ToBytes();
  }

  void OnStart(int /*attempt*/, const internal::Request& /*request*/,
               Instant /*deadline*/) override {
    opening_due_ = opening_size_;
    opening_sent_ = next_ = 0;
  }
  void SkipAcknowledged() {
    while (acknowledged_.count(next_) > 0) ++next_;
  }
  void OnSend(int /*attempt*/, const internal::Message& message) override {
    const Payload sent = Payload::From(message.bytes());
    if (opening_sent_ < opening_due_) {
      return scheduler_.Expect(sent == Payload{kOpening, opening_sent_++},
                               "the opening comes first, in order");
    }
    SkipAcknowledged();
    scheduler_.Expect(sent == Payload{0, next_},
                      "each unacknowledged write follows once, in order");
    offered_.insert(next_++);
  }
  void OnSendClose(int /*attempt*/) override {
    SkipAcknowledged();
    scheduler_.Expect(
        closed_ && next_ == kWrites && opening_sent_ == opening_due_,
        "the half-close comes last");
  }

  const int writes_kept_;
  StreamChannel channel_;
  Random& random_;
  FakeScheduler scheduler_;
  FakeTransport transport_;

  int written_ = 0;
  bool closed_ = false;
  std::set<int> offered_;  // Sent, and not acknowledged.
  std::set<int> acknowledged_;
  int opening_size_ = 0;
  // Of the current attempt.
  int opening_due_ = 0;
  int opening_sent_ = 0;
  int next_ = 0;
  std::optional<grpc::StatusCode> code_;

  internal::Call call_;
};

TEST(RandomUploads, SendEachWriteUntilItIsAcknowledgedAndNeverAfter) {
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    for (const int writes_kept : {0, 3, 100}) {
      const RandomUpload upload(seed, writes_kept);
      ASSERT_STREQ(upload.failure(), nullptr) << seed << ", " << writes_kept;
      ASSERT_EQ(upload.code(), grpc::OK) << seed << ", " << writes_kept;
      ASSERT_EQ(upload.acknowledged(), RandomUpload::kWrites);
    }
  }
}

}  // namespace
}  // namespace grpc_retry::sim
