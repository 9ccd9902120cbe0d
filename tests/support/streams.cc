#include "tests/support/streams.h"

#include <condition_variable>
#include <ostream>
#include <type_traits>
#include <utility>

#include "grpcpp/generic/generic_stub.h"

namespace grpc_retry::test {
namespace {

using echo::Note;

template <Kind kKind>
class BlockingStream final : public Stream {
 public:
  BlockingStream(echo::Echo::Stub& stub, grpc::ClientContext& context,
                 const Note& request) {
    if constexpr (kKind == Kind::kDownload) {
      call_ = stub.Download(&context, request);
    } else if constexpr (kKind == Kind::kUpload) {
      call_ = stub.Upload(&context, &reply_);
    } else {
      call_ = stub.Chat(&context);
    }
  }

  bool AwaitHeaders() override {
    call_->WaitForInitialMetadata();
    return true;
  }
  bool Write(const Note& note) override {
    if constexpr (kKind != Kind::kDownload) return call_->Write(note);
    return false;
  }
  bool Close() override {
    if constexpr (kKind != Kind::kDownload) return call_->WritesDone();
    return false;
  }
  bool Read(Note& note) override {
    if constexpr (kKind != Kind::kUpload) return call_->Read(&note);
    return false;
  }
  Result Finish() override { return {call_->Finish(), reply_.text(), {}}; }

 private:
  Note reply_;
  std::unique_ptr<std::tuple_element_t<
      static_cast<int>(kKind),
      std::tuple<grpc::ClientReader<Note>, grpc::ClientWriter<Note>,
                 grpc::ClientReaderWriter<Note, Note>>>>
      call_;
};

template <Kind kKind>
class QueueStream final : public Stream {
 public:
  QueueStream(echo::Echo::Stub& stub, grpc::ClientContext& context,
              const Note& request) {
    if constexpr (kKind == Kind::kDownload) {
      call_ = stub.AsyncDownload(&context, request, queue_.get(), &queue_);
    } else if constexpr (kKind == Kind::kUpload) {
      call_ = stub.AsyncUpload(&context, &reply_, queue_.get(), &queue_);
    } else {
      call_ = stub.AsyncChat(&context, queue_.get(), &queue_);
    }
    queue_.Next();
  }

  bool AwaitHeaders() override {
    call_->ReadInitialMetadata(&queue_);
    return queue_.Next();
  }
  bool Write(const Note& note) override {
    if constexpr (kKind != Kind::kDownload) call_->Write(note, &queue_);
    return kKind != Kind::kDownload && queue_.Next();
  }
  bool Close() override {
    if constexpr (kKind != Kind::kDownload) call_->WritesDone(&queue_);
    return kKind != Kind::kDownload && queue_.Next();
  }
  bool Read(Note& note) override {
    if constexpr (kKind != Kind::kUpload) call_->Read(&note, &queue_);
    return kKind != Kind::kUpload && queue_.Next();
  }
  Result Finish() override {
    grpc::Status status;
    call_->Finish(&status, &queue_);
    Require(queue_.Next(), "Finish is always ok");
    return {status, reply_.text(), {}};
  }

 private:
  Queue queue_;
  Note reply_;
  std::unique_ptr<std::tuple_element_t<
      static_cast<int>(kKind),
      std::tuple<grpc::ClientAsyncReader<Note>, grpc::ClientAsyncWriter<Note>,
                 grpc::ClientAsyncReaderWriter<Note, Note>>>>
      call_;
};

// A value that a reaction hands to the waiting thread.
template <typename T>
class Handover {
 public:
  void Put(T value) {
    const std::lock_guard lock(mu_);
    Require(!value_, "no operation completes twice");
    value_ = std::move(value);
    ready_.notify_one();
  }
  T Take() {
    std::unique_lock lock(mu_);
    ready_.wait(lock, [&] { return value_.has_value(); });
    return *std::exchange(value_, std::nullopt);
  }

 private:
  std::mutex mu_;
  std::condition_variable ready_;
  std::optional<T> value_;
};

template <Kind kKind>
using Reactor = std::tuple_element_t<
    static_cast<int>(kKind),
    std::tuple<grpc::ClientReadReactor<Note>, grpc::ClientWriteReactor<Note>,
               grpc::ClientBidiReactor<Note, Note>>>;

template <Kind kKind>
struct Reactions final : Reactor<kKind> {
  // Not every kind has all of these to override.
  // NOLINTBEGIN(modernize-use-override)
  void OnReadInitialMetadataDone(bool ok) { headers.Put(ok); }
  void OnDone(const grpc::Status& status) { done.Put(status); }
  void OnReadDone(bool ok) { read.Put(ok); }
  void OnWriteDone(bool ok) { sent.Put(ok); }
  void OnWritesDoneDone(bool ok) { sent.Put(ok); }
  // NOLINTEND(modernize-use-override)

  Handover<bool> headers;
  Handover<bool> sent;
  Handover<bool> read;
  Handover<grpc::Status> done;
};

template <Kind kKind>
class CallbackStream final : public Stream {
 public:
  CallbackStream(echo::Echo::Stub& stub, grpc::ClientContext& context,
                 Note request)
      : request_(std::move(request)) {
    if constexpr (kKind == Kind::kDownload) {
      stub.async()->Download(&context, &request_, &call_);
    } else if constexpr (kKind == Kind::kUpload) {
      stub.async()->Upload(&context, &reply_, &call_);
    } else {
      stub.async()->Chat(&context, &call_);
    }
    call_.AddHold();
    call_.StartCall();
  }

  bool AwaitHeaders() override { return call_.headers.Take(); }
  bool Write(const Note& note) override {
    if constexpr (kKind != Kind::kDownload) call_.StartWrite(&note);
    return kKind != Kind::kDownload && call_.sent.Take();
  }
  bool Close() override {
    if constexpr (kKind != Kind::kDownload) call_.StartWritesDone();
    return kKind != Kind::kDownload && call_.sent.Take();
  }
  bool Read(Note& note) override {
    if constexpr (kKind != Kind::kUpload) call_.StartRead(&note);
    return kKind != Kind::kUpload && call_.read.Take();
  }
  Result Finish() override {
    call_.RemoveHold();
    return {call_.done.Take(), reply_.text(), {}};
  }

 private:
  const Note request_;
  Note reply_;
  Reactions<kKind> call_;
};

class GenericStream final : public Stream {
 public:
  GenericStream(Kind kind, const ChannelPtr& channel,
                grpc::ClientContext& context, const Note& request)
      : kind_(kind) {
    constexpr std::array kMethods = {"/echo.Echo/Download", "/echo.Echo/Upload",
                                     "/echo.Echo/Chat"};
    call_ = grpc::GenericStub(channel).PrepareCall(
        &context, kMethods[static_cast<int>(kind)], queue_.get());
    call_->StartCall(&queue_);
    if (!queue_.Next() || kind != Kind::kDownload) return;
    call_->WriteLast(Serialize(request), {}, &queue_);
    queue_.Next();
  }

  bool AwaitHeaders() override {
    call_->ReadInitialMetadata(&queue_);
    return queue_.Next();
  }
  bool Write(const Note& note) override {
    call_->Write(Serialize(note), &queue_);
    return queue_.Next();
  }
  bool Close() override {
    call_->WritesDone(&queue_);
    return queue_.Next();
  }
  bool Read(Note& note) override {
    return kind_ != Kind::kUpload && ReadAny(note);
  }
  Result Finish() override {
    Note reply;
    if (kind_ == Kind::kUpload) ReadAny(reply);
    grpc::Status status;
    call_->Finish(&status, &queue_);
    Require(queue_.Next(), "Finish is always ok");
    return {status, reply.text(), {}};
  }

 private:
  bool ReadAny(Note& note) {
    grpc::ByteBuffer bytes;
    call_->Read(&bytes, &queue_);
    if (!queue_.Next()) return false;
    note = Parse(bytes);
    return true;
  }

  const Kind kind_;
  Queue queue_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
};

template <template <Kind> class Typed>
std::unique_ptr<Stream> OpenTyped(Kind kind, const ChannelPtr& channel,
                                  grpc::ClientContext& context,
                                  const Note& request) {
  echo::Echo::Stub stub(channel);
  if (kind == Kind::kDownload) {
    return std::make_unique<Typed<Kind::kDownload>>(stub, context, request);
  }
  if (kind == Kind::kUpload) {
    return std::make_unique<Typed<Kind::kUpload>>(stub, context, request);
  }
  return std::make_unique<Typed<Kind::kChat>>(stub, context, request);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, Kind kind) {
  return out << std::array{"Download", "Upload",
                           "Chat"}[static_cast<int>(kind)];
}

std::ostream& operator<<(std::ostream& out, Api api) {
  return out << std::array{"Blocking", "Queue", "Callback",
                           "Generic"}[static_cast<int>(api)];
}

Texts Stream::ReadAll() {
  Texts texts;
  for (Note note; Read(note);) texts.push_back(note.text());
  return texts;
}

std::unique_ptr<Stream> Open(Kind kind, Api api, const ChannelPtr& channel,
                             grpc::ClientContext& context,
                             const Note& request) {
  switch (api) {
    case Api::kBlocking:
      return OpenTyped<BlockingStream>(kind, channel, context, request);
    case Api::kQueue:
      return OpenTyped<QueueStream>(kind, channel, context, request);
    case Api::kCallback:
      return OpenTyped<CallbackStream>(kind, channel, context, request);
    case Api::kGeneric:
      break;
  }
  return std::make_unique<GenericStream>(kind, channel, context, request);
}

Transcript RunStream(Kind kind, Api api, const ChannelPtr& channel,
                     grpc::ClientContext& context, const Texts& texts) {
  const auto stream = Open(kind, api, channel, context, MakeNote(texts.at(0)));
  Transcript seen;
  if (kind != Kind::kDownload) {
    for (const std::string& text : texts) {
      seen.write_oks.push_back(stream->Write(MakeNote(text)));
      if (!seen.write_oks.back()) break;
    }
    if (seen.write_oks.back()) seen.write_oks.push_back(stream->Close());
  }
  seen.replies = stream->ReadAll();
  const Result result = stream->Finish();
  if (!result.reply.empty()) seen.replies.push_back(result.reply);
  seen.status = result.status;
  return seen;
}

}  // namespace grpc_retry::test
