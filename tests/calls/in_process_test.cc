// gRPC's in-process transport, under handlers of each real kind.
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

using echo::Note;

// Fails `failures` attempts. Then it sends its last message together with the
// status.
class LastWriter final : public echo::Echo::Service {
 public:
  LastWriter(int failures, int messages)
      : failures_(failures), messages_(messages) {}

  grpc::Status Upload(grpc::ServerContext*, grpc::ServerReader<Note>* reader,
                      Note* reply) override {
    for (Note note; reader->Read(&note);) *reply = MakeNote("0");
    return failures_-- > 0 ? Unavailable() : grpc::Status::OK;
  }
  grpc::Status Download(grpc::ServerContext*, const Note*,
                        grpc::ServerWriter<Note>* writer) override {
    return WriteAll(*writer);
  }
  grpc::Status Chat(grpc::ServerContext*,
                    grpc::ServerReaderWriter<Note, Note>* stream) override {
    for (Note note; stream->Read(&note);) {
    }
    return WriteAll(*stream);
  }

 private:
  static grpc::Status Unavailable() { return {grpc::UNAVAILABLE, ""}; }

  template <typename Writer>
  grpc::Status WriteAll(Writer& writer) {
    if (failures_-- > 0) return Unavailable();
    for (int i = 0; i < messages_ - 1; ++i) {
      writer.Write(MakeNote(std::to_string(i)));
    }
    writer.WriteLast(MakeNote(std::to_string(messages_ - 1)), {});
    return grpc::Status::OK;
  }

  std::atomic<int> failures_;
  const int messages_;
};

TEST(InProcess, LastMessageArrivesOnFirstAttemptsAndOnRetries) {
  for (const Kind kind : kKinds) {
    for (const int messages : {1, 65, 66, 200}) {
      for (const int failures : {0, 1}) {
        LastWriter service(failures, messages);
        const auto server =
            grpc::ServerBuilder().RegisterService(&service).BuildAndStart();
        std::vector<std::unique_ptr<
            grpc::experimental::ClientInterceptorFactoryInterface>>
            factories;
        factories.push_back(NewInterceptorFactory(MaxTries(2)));
        grpc::ClientContext context;
        const Transcript seen =
            RunStream(kind, Api::kBlocking,
                      server->experimental().InProcessChannelWithInterceptors(
                          {}, std::move(factories)),
                      context, {"a", "b"});
        Texts expected(kind == Kind::kUpload ? 1 : messages);
        for (size_t i = 0; i < expected.size(); ++i) {
          expected[i] = std::to_string(i);
        }
        EXPECT_EQ(seen.status.error_code(), grpc::OK) << kind;
        EXPECT_EQ(seen.replies, expected) << kind << " after " << failures;
      }
    }
  }
}

}  // namespace
}  // namespace grpc_retry::test
