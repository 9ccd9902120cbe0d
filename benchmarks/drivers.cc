#include "benchmarks/drivers.h"

#include <functional>
#include <future>
#include <list>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "grpcpp/generic/generic_stub.h"
#include "tests/support/process.h"

namespace grpc_retry::bench {
namespace {

using echo::Note;
using Stub = echo::Echo::Stub;

void RequireOk(const grpc::Status& status) {
  if (!status.ok()) test::Require(false, status.error_message());
}

// Says which operation comes next on a stream, and checks its messages.
class Plan {
 public:
  enum Step { kWrite, kClose, kRead, kFinish };

  Plan(Kind kind, int64_t messages)
      : kind_(kind),
        writes_(kind == Kind::kDownload ? 0 : messages),
        reads_(kind == Kind::kUpload ? 0 : messages) {}

  // `ok` is the result of the last step.
  Step Next(bool ok) {
    if (!ok) test::Require(false, "an operation on a stream");
    if (reads_ > writes_) return --reads_, kRead;
    if (writes_ > 0) return --writes_, kWrite;
    return kind_ == Kind::kDownload || std::exchange(closed_, true) ? kFinish
                                                                    : kClose;
  }

 private:
  const Kind kind_;
  int64_t writes_;
  int64_t reads_;
  bool closed_ = false;
};

// What every style of stream keeps.
struct StreamState {
  StreamState(Kind kind, const Note& note) : plan(kind, note.number()) {}
  Plan plan;
  grpc::ClientContext context;
  Note reply;
  grpc::Status status;
};

template <Kind kKind>
void RunBlocking(Stub& stub, const Note& note) {
  StreamState state(kKind, note);
  const auto call = [&] {
    if constexpr (kKind == Kind::kDownload) {
      return stub.Download(&state.context, note);
    } else if constexpr (kKind == Kind::kUpload) {
      return stub.Upload(&state.context, &state.reply);
    } else {
      return stub.Chat(&state.context);
    }
  }();
  for (bool ok = true;;) {
    const Plan::Step step = state.plan.Next(ok);
    if constexpr (kKind != Kind::kDownload) {
      if (step == Plan::kWrite) ok = call->Write(note);
      if (step == Plan::kClose) ok = call->WritesDone();
    }
    if constexpr (kKind != Kind::kUpload) {
      if (step == Plan::kRead) ok = call->Read(&state.reply);
    }
    if (step == Plan::kFinish) return RequireOk(call->Finish());
  }
}

// A stream on a completion queue. It is its own tag.
class Queued : protected StreamState {
 public:
  using StreamState::StreamState;
  virtual ~Queued() = default;

  // Returns false once the stream has ended.
  bool OnEvent(bool ok) {
    if (finishing_) return RequireOk(status), false;
    const Plan::Step step = plan.Next(ok);
    finishing_ = step == Plan::kFinish;
    Take(step);
    return true;
  }

 private:
  virtual void Take(Plan::Step step) = 0;
  bool finishing_ = false;
};

template <Kind kKind>
class TypedQueued final : public Queued {
 public:
  TypedQueued(Stub& stub, const Note& note, grpc::CompletionQueue* queue)
      : Queued(kKind, note), note_(note) {
    if constexpr (kKind == Kind::kDownload) {
      call_ = stub.AsyncDownload(&context, note, queue, this);
    } else if constexpr (kKind == Kind::kUpload) {
      call_ = stub.AsyncUpload(&context, &reply, queue, this);
    } else {
      call_ = stub.AsyncChat(&context, queue, this);
    }
  }

 private:
  void Take(Plan::Step step) override {
    if constexpr (kKind != Kind::kDownload) {
      if (step == Plan::kWrite) call_->Write(note_, this);
      if (step == Plan::kClose) call_->WritesDone(this);
    }
    if constexpr (kKind != Kind::kUpload) {
      if (step == Plan::kRead) call_->Read(&reply, this);
    }
    if (step == Plan::kFinish) call_->Finish(&status, this);
  }

  const Note& note_;
  std::unique_ptr<std::tuple_element_t<
      static_cast<int>(kKind),
      std::tuple<grpc::ClientAsyncReader<Note>, grpc::ClientAsyncWriter<Note>,
                 grpc::ClientAsyncReaderWriter<Note, Note>>>>
      call_;
};

// It neither serializes nor parses, as a proxy would not.
class GenericQueued final : public Queued {
 public:
  GenericQueued(Kind kind, const std::shared_ptr<grpc::Channel>& channel,
                const Note& note, grpc::CompletionQueue* queue)
      : Queued(kind, note), kind_(kind), slice_(note.SerializeAsString()) {
    constexpr std::array kMethods = {"/echo.Echo/Download", "/echo.Echo/Upload",
                                     "/echo.Echo/Chat"};
    context.set_initial_metadata_corked(kind == Kind::kDownload);
    call_ = grpc::GenericStub(channel).PrepareCall(
        &context, kMethods[static_cast<int>(kind)], queue);
    call_->StartCall(this);
    if (kind == Kind::kDownload) call_->WriteLast(request_, {}, this);
  }

 private:
  void Take(Plan::Step step) override {
    if (step == Plan::kWrite) call_->Write(request_, this);
    if (step == Plan::kRead) call_->Read(&reply_, this);
    if (step == Plan::kFinish) call_->Finish(&status, this);
    if (step != Plan::kClose) return;
    if (kind_ != Kind::kUpload) return call_->WritesDone(this);
    call_->WritesDone(nullptr);
    call_->Read(&reply_, this);
  }

  const Kind kind_;
  const grpc::Slice slice_;
  const grpc::ByteBuffer request_{&slice_, 1};
  grpc::ByteBuffer reply_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
};

template <Kind kKind>
class Reactor final
    : std::tuple_element_t<static_cast<int>(kKind),
                           std::tuple<grpc::ClientReadReactor<Note>,
                                      grpc::ClientWriteReactor<Note>,
                                      grpc::ClientBidiReactor<Note, Note>>> {
 public:
  Reactor(Stub& stub, const Note& note) : state_(kKind, note), note_(note) {
    if constexpr (kKind == Kind::kDownload) {
      stub.async()->Download(&state_.context, &note, this);
    } else if constexpr (kKind == Kind::kUpload) {
      stub.async()->Upload(&state_.context, &state_.reply, this);
    } else {
      stub.async()->Chat(&state_.context, this);
    }
    Advance(true);
    this->StartCall();
  }

  void Await() { RequireOk(status_.get()); }

 private:
  void Advance(bool ok) {
    const Plan::Step step = state_.plan.Next(ok);
    if constexpr (kKind != Kind::kDownload) {
      if (step == Plan::kWrite) this->StartWrite(&note_);
      if (step == Plan::kClose) this->StartWritesDone();
    }
    if constexpr (kKind != Kind::kUpload) {
      if (step == Plan::kRead) this->StartRead(&state_.reply);
    }
  }

  // Not every kind has all of these to override.
  // NOLINTBEGIN(modernize-use-override)
  void OnDone(const grpc::Status& status) {
    std::promise<grpc::Status>(std::move(done_)).set_value(status);
  }
  void OnReadDone(bool ok) { Advance(ok); }
  void OnWriteDone(bool ok) { Advance(ok); }
  // NOLINTEND(modernize-use-override)

  StreamState state_;
  const Note& note_;
  std::promise<grpc::Status> done_;
  std::future<grpc::Status> status_ = done_.get_future();
};

class UnaryReactor final : public grpc::ClientUnaryReactor {
 public:
  grpc::Status Await() { return status_.get(); }

 private:
  void OnDone(const grpc::Status& status) override {
    std::promise<grpc::Status>(std::move(done_)).set_value(status);
  }

  std::promise<grpc::Status> done_;
  std::future<grpc::Status> status_ = done_.get_future();
};

// Returns the tag, which may be null.
Queued* NextEvent(grpc::CompletionQueue& queue, bool& ok) {
  void* tag = nullptr;  // gRPC's type for it.
  if (!queue.Next(&tag, &ok)) test::Require(false, "an event");
  return static_cast<Queued*>(tag);
}

template <Kind kKind>
void RunKind(Api api, const std::shared_ptr<grpc::Channel>& channel,
             const Note& note, int streams) {
  Stub stub(channel);
  if (api == Api::kBlocking) {
    std::vector<std::thread> threads(streams);
    for (std::thread& thread : threads) {
      thread = std::thread([&] { RunBlocking<kKind>(stub, note); });
    }
    for (std::thread& thread : threads) thread.join();
  } else if (api == Api::kReactor) {
    std::list<Reactor<kKind>> reactors;
    for (int i = 0; i < streams; ++i) reactors.emplace_back(stub, note);
    for (Reactor<kKind>& reactor : reactors) reactor.Await();
  } else {
    grpc::CompletionQueue queue;
    std::vector<std::unique_ptr<Queued>> calls(streams);
    for (std::unique_ptr<Queued>& call : calls) {
      if (api == Api::kQueue) {
        call = std::make_unique<TypedQueued<kKind>>(stub, note, &queue);
      } else {
        call = std::make_unique<GenericQueued>(kKind, channel, note, &queue);
      }
    }
    for (bool ok = false; streams > 0;) {
      Queued* const call = NextEvent(queue, ok);
      if (call != nullptr && !call->OnEvent(ok)) --streams;
    }
  }
}

}  // namespace

void RunUnaries(Api api, const std::shared_ptr<grpc::Channel>& channel,
                const Note& request, int calls, absl::Duration timeout) {
  Stub stub(channel);
  grpc::CompletionQueue queue;
  for (Note reply; calls > 0; --calls) {
    grpc::ClientContext context;
    if (timeout != absl::InfiniteDuration()) {
      context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
    }
    grpc::Status status;
    if (api == Api::kBlocking) {
      status = stub.Unary(&context, request, &reply);
    } else if (api == Api::kQueue) {
      const auto call = stub.AsyncUnary(&context, request, &queue);
      call->Finish(&reply, &status, nullptr);
      bool ok = false;
      NextEvent(queue, ok);
    } else if (api == Api::kReactor) {
      UnaryReactor reactor;
      stub.async()->Unary(&context, &request, &reply, &reactor);
      reactor.StartCall();
      status = reactor.Await();
    } else {
      const auto done = std::make_shared<std::promise<grpc::Status>>();
      stub.async()->Unary(
          &context, &request, &reply,
          [done](const grpc::Status& result) { done->set_value(result); });
      status = done->get_future().get();
    }
    RequireOk(status);
  }
}

void RunStreams(Kind kind, Api api,
                const std::shared_ptr<grpc::Channel>& channel, const Note& note,
                int streams) {
  constexpr std::array kRunners = {
      RunKind<Kind::kDownload>, RunKind<Kind::kUpload>, RunKind<Kind::kChat>};
  kRunners[static_cast<int>(kind)](api, channel, note, streams);
}

}  // namespace grpc_retry::bench
