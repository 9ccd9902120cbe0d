#include "tests/sim/random_caller.h"

#include <utility>

#include "tests/sim/payload.h"
#include "tests/sim/random_server.h"

namespace grpc_retry::sim {

void RandomCaller::Begin() {
  Prepare();
  Start();
  if (setup_.kind == CallKind::kUnary || random_.OneIn(2))
    return StartReading();
  scheduler_.After(PickMs(random_, {0, 10, 300}), [this] { StartReading(); });
}

void RandomCaller::BeginCorked() {
  Prepare();
  StartReading();
  scheduler_.After(PickMs(random_, {0, 10, 100}), [this] {
    if (!abandoned_) Start();
  });
}

void RandomCaller::CancelAfter(absl::Duration delay) {
  scheduler_.After(delay, [this] {
    abandoned_ |= setup_.kind != CallKind::kUnary && random_.OneIn(3);
    stub_.Cancel();
  });
}

void RandomCaller::Prepare() {
  if (setup_.kind != CallKind::kUnary) {
    read_pause_ = PickMs(random_, {0, 0, 1, 20, 300});
    write_pause_ = PickMs(random_, {0, 0, 1, 20});
    messages_to_write_ =
        random_.OneIn(100) ? 80 : random_.Pick({0, 1, 1, 2, 5});
    large_writes_ = random_.OneIn(6);
  }
  if (random_.OneIn(32)) stub_.Cancel();
  if (random_.OneIn(6))
    CancelAfter(PickMs(random_, {0, 1, 5, 10, 20, 50, 200}));
}

void RandomCaller::Start() {
  internal::Request request;
  request.headers_first =
      setup_.kind == CallKind::kUnary && setup_.headers_first;
  if (StreamsRequests(setup_.kind)) {
    scheduler_.After(write_pause_, [this] { WriteNext(); });
  } else {
    request.message = {Payload().ToBytes(), {}};
  }
  stub_.Start(std::move(request));
}

void RandomCaller::StartReading() {
  if (!setup_.headers_first) return ReadNext();
  internal::Batch headers;
  Receive(headers);
  // A reactor asks for the status at once.
  if (setup_.kind != CallKind::kUnary && random_.OneIn(2)) {
    internal::Batch status;
    status.wants_message = !StreamsReplies(setup_.kind);
    status.wants_status = true;
    Receive(status);
  }
}

void RandomCaller::ReadNext() {
  internal::Batch batch;
  batch.wants_message = true;
  batch.wants_status = !StreamsReplies(setup_.kind);
  Receive(batch);
}

void RandomCaller::Receive(internal::Batch batch) {
  if (abandoned_ ||
      (batch.wants_status && std::exchange(asked_for_status_, true))) {
    return;
  }
  batch.wants_headers = !std::exchange(asked_for_headers_, true);
  ++batches_;
  stub_.Receive(batch);
}

void RandomCaller::OnReceived(const internal::Batch& batch, bool got_message) {
  --batches_;
  if (batch.wants_status) return;
  if (got_message || !batch.wants_message) {
    scheduler_.After(read_pause_, [this] { ReadNext(); });
    return;
  }
  scheduler_.After({}, [this] {
    internal::Batch status;
    status.wants_status = true;
    Receive(status);
  });
}

void RandomCaller::WriteNext() {
  if (abandoned_) return;
  internal::Write write;
  if (written_ < messages_to_write_) {
    grpc::WriteOptions options;
    if (random_.OneIn(8)) options.set_write_through();
    const Payload payload{0, written_++,
                          large_writes_ ? Payload::kMostPadding : 0};
    write.message.emplace(payload.ToBytes(), options);
  }
  closed_ = write.close =
      !write.message || (written_ == messages_to_write_ && random_.OneIn(3));
  internal::Batch batch;
  batch.sends_message = write.message.has_value();
  ++batches_;
  stub_.Send(batch, std::move(write));
}

void RandomCaller::OnWritten(bool ok) {
  --batches_;
  if (!ok) messages_to_write_ = written_;
  if (!closed_) scheduler_.After(write_pause_, [this] { WriteNext(); });
}

}  // namespace grpc_retry::sim
