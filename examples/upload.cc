// Uploads a file to a server that breaks after every third chunk.
#include <iostream>

#include "examples/local_server.h"

using echo::Note;  // A chunk's text, and its offset. Or the size so far.

class Store final : public echo::Echo::Service {
 public:
  grpc::Status Chat(grpc::ServerContext* /*context*/,
                    grpc::ServerReaderWriter<Note, Note>* stream) override {
    Note chunk;
    for (int count = 1; stream->Read(&chunk); ++count) {
      file.replace(chunk.number(), chunk.text().size(), chunk.text());
      if (count == 3) return {grpc::UNAVAILABLE, "the connection broke"};
      Note ack;
      ack.set_number(
          static_cast<int64_t>(chunk.number() + chunk.text().size()));
      stream->Write(ack);
    }
    return grpc::Status::OK;
  }

  std::string file;
};

int main() {
  grpc_retry::Rule rule(grpc_retry::DefaultPolicy());
  rule.resume_bidi = grpc_retry::ResumeBidi<Note, Note>(
      [](const Note& ack, grpc_retry::Replay<Note>& replay) {
        while (replay.size() > 0 && replay.at(0).number() < ack.number()) {
          replay.Acknowledge(0);
        }
        return grpc_retry::Verdict::kDrop;
      });

  Store store;
  const LocalServer server(store);
  grpc::ClientContext context;
  const auto stream = server.Connect(rule)->Chat(&context);
  const std::string file = "Only what is not acknowledged is sent again.";
  for (size_t offset = 0; offset < file.size(); offset += 5) {
    Note chunk;
    chunk.set_number(static_cast<int64_t>(offset));
    chunk.set_text(file.substr(offset, 5));
    if (!stream->Write(chunk)) break;
  }
  stream->WritesDone();
  const bool ok = stream->Finish().ok();
  std::cout << store.file << "\n";
  return ok && store.file == file ? 0 : 1;
}
