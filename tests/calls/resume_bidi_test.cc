#include "google/protobuf/wrappers.pb.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

using echo::Note;

FOR_EACH_STREAM(Uploading, Cases::kAll, Kind::kChat);

// A chunk's number is the offset of its end. A note with no text opens an
// attempt, and says where that starts. An acknowledgement has the size so far.
Rule UploadRule(Verdict verdict = Verdict::kDrop) {
  Rule rule(MaxTries(3));
  rule.resume_bidi =
      ResumeBidi<Note, Note>([verdict](const Note& ack, Replay<Note>& replay) {
        while (replay.size() > 0 && replay.at(0).number() <= ack.number()) {
          replay.Acknowledge(0);
        }
        replay.opening() = {MakeNote("", ack.number())};
        return verdict;
      });
  return rule;
}

// Appends each chunk to `stored`, and acknowledges every other one. It fails
// after `chunks` of them.
Handler Store(std::string& stored, int chunks) {
  return [&stored, chunks](Exchange& exchange) {
    int count = 0;
    while (const std::optional<Note> note = exchange.Read()) {
      if (note->text().empty()) {
        stored.resize(note->number());
        continue;
      }
      stored += note->text();
      if (++count == chunks) return grpc::Status(grpc::UNAVAILABLE, "broke");
      if (count % 2 == 0)
        exchange.Write("ack", static_cast<int64_t>(stored.size()));
    }
    return grpc::Status::OK;
  };
}

// Writes `chunks` without reading, and returns what they held.
std::string Upload(Stream& stream, int chunks) {
  std::string all;
  for (int i = 0; i < chunks; ++i) {
    const std::string chunk = std::to_string(i) + ",";
    all += chunk;
    EXPECT_TRUE(
        stream.Write(MakeNote(chunk, static_cast<int64_t>(all.size()))));
  }
  return all;
}

// Room for four short writes.
Options WithSmallBuffer(const Rule& rule) {
  return Options(rule).SetReplayLimits(1024, 0);
}

TEST_P(Uploading, ArrivesWholeThroughABufferFarSmallerThanItself) {
  std::string stored;
  Server server({Store(stored, 24)});
  const auto stream = Start(Connect(server, WithSmallBuffer(UploadRule())));
  const std::string sent = Upload(*stream, 300);
  EXPECT_TRUE(stream->Close());
  EXPECT_THAT(stream->ReadAll(), IsEmpty());
  EXPECT_EQ(stream->Finish().code(), grpc::OK);
  EXPECT_EQ(stored, sent);
  EXPECT_GE(server.attempts(), 13);
}

TEST_P(Uploading, UnreadAcknowledgementsDoNotBlockTheWriter) {
  std::string stored;
  Server server({Store(stored, 301)});
  const auto stream =
      Start(Connect(server, WithSmallBuffer(UploadRule(Verdict::kDeliver))));
  const std::string sent = Upload(*stream, 400);
  stream->Close();
  EXPECT_GE(stream->ReadAll().size(), 200u);
  EXPECT_EQ(stream->Finish().code(), grpc::OK);
  EXPECT_EQ(stored, sent);
}

TEST_P(Uploading, WriteFailsOnceAServerWithUnreadRepliesHasEnded) {
  Server server({[](Exchange& exchange) {
    for (int i = 0; i < 100; ++i) exchange.Write("ack");
    return grpc::Status::OK;
  }});
  const auto stream = Start(Connect(server, UploadRule(Verdict::kDeliver)));
  while (stream->Write(MakeNote("x", 1))) {
  }
  EXPECT_EQ(stream->ReadAll().size(), 100u);
  EXPECT_EQ(stream->Finish().code(), grpc::OK);
}

TEST_P(Uploading, WriteWaitsWhileTheBufferIsFullAndFailsOnACancel) {
  Server server({Stall()});
  const auto stream = Start(Connect(server, WithSmallBuffer(UploadRule())));
  Upload(*stream, 4);
  auto fifth = InBackground([&] { return stream->Write(MakeNote("x", 99)); });
  Await(
      [&] {
        return server.attempts() > 0 && server.visits()[0].messages.size() == 5;
      },
      "the fifth write");
  context_.TryCancel();
  EXPECT_FALSE(fifth.get());
  EXPECT_EQ(stream->Finish().code(), grpc::CANCELLED);
}

TEST_P(Uploading, WithNoAcknowledgementRunsOutOfTries) {
  std::string stored;
  Server server({Store(stored, 1)});
  const Transcript seen = Call(Connect(server, UploadRule()), {"a", "b"});
  EXPECT_EQ(seen.status.error_message(), "broke");
  EXPECT_EQ(server.attempts(), 3);
}

TEST_P(Uploading, OkEndsItOnlyOnceItIsClosedAndAcknowledged) {
  const Handler takes_one = [](Exchange& exchange) {
    const Texts texts = exchange.ReadAll();
    exchange.Write(texts.at(exchange.number() == 1 ? 0 : 1), exchange.number());
    return grpc::Status::OK;
  };
  Server server({takes_one});
  Rule rule = UploadRule(Verdict::kDeliver);
  rule.resume_after_ok = true;
  const auto stream = Start(Connect(server, rule));
  stream->Write(MakeNote("a", 1));
  stream->Write(MakeNote("b", 2));
  stream->Close();
  EXPECT_THAT(stream->ReadAll(), ElementsAre("a", "b"));
  EXPECT_EQ(stream->Finish().code(), grpc::OK);
  EXPECT_EQ(server.attempts(), 2);
}

TEST(UploadHook, ThatCannotParseAMessageStopsHoldingWrites) {
  Server server({[](Exchange& exchange) {
    exchange.Write("\xff");
    exchange.ReadAll();
    return grpc::Status(grpc::UNAVAILABLE, "broke");
  }});
  // A wrapper's text must be UTF-8.
  Rule rule(MaxTries(3));
  rule.resume_bidi = ResumeBidi<Note, google::protobuf::StringValue>(
      [](const google::protobuf::StringValue&, Replay<Note>&) {
        return Verdict::kDrop;
      });
  grpc::ClientContext context;
  const Transcript seen =
      RunStream(Kind::kChat, Api::kBlocking,
                server.Connect(WithSmallBuffer(rule)), context, Texts(20, "a"));
  EXPECT_THAT(seen.write_oks, Each(true));
  EXPECT_THAT(seen.replies, ElementsAre("\xff"));
  EXPECT_EQ(server.attempts(), 1);
}

}  // namespace
}  // namespace grpc_retry::test
