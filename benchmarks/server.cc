// The benchmarks' server. It prints its address, and serves until killed.
//
//   server [CONNECTION_AGE_MS]
#include <algorithm>
#include <atomic>
#include <iostream>
#include <mutex>
#include <random>

#include "absl/time/clock.h"
#include "benchmarks/contenders.h"
#include "grpcpp/grpcpp.h"
#include "tests/support/echo.grpc.pb.h"

namespace grpc_retry::bench {
namespace {

using absl::Milliseconds;
using echo::Note;

grpc::Status FailIf(bool fail) {
  return fail ? grpc::Status(grpc::UNAVAILABLE, "failed") : grpc::Status::OK;
}

class Service final : public echo::Echo::Service {
  grpc::Status Unary(grpc::ServerContext* /*context*/, const Note* request,
                     Note* reply) override {
    const int64_t attempt = ++attempts_;
    switch (request->number()) {
      case kFailTwiceInThree:
        return FailIf(attempt % 3 != 0);
      case kFailAlways:
        return FailIf(true);
      case kFailTwoPercent:
        return FailIf(OneIn(50));
      case kTake1MsOrStall:
      case kTake10MsOrStall: {
        const int usual = request->number() == kTake1MsOrStall ? 1 : 10;
        absl::SleepFor(Milliseconds(OneIn(50) ? 200 : usual));
        return grpc::Status::OK;
      }
      case kAnswerOrStall:
        if (OneIn(100)) absl::SleepFor(absl::Seconds(1));
        return grpc::Status::OK;
      case kCountAttempts:
        reply->set_number(attempts_.exchange(0) - 1);
        return grpc::Status::OK;
      default:
        *reply = *request;
        return grpc::Status::OK;
    }
  }

  grpc::Status Download(grpc::ServerContext* /*context*/, const Note* request,
                        grpc::ServerWriter<Note>* writer) override {
    for (int64_t i = 0; i < request->number() && writer->Write(*request); ++i) {
    }
    return grpc::Status::OK;
  }

  grpc::Status Upload(grpc::ServerContext* /*context*/,
                      grpc::ServerReader<Note>* reader, Note* reply) override {
    for (Note note; reader->Read(&note);)
      reply->set_number(reply->number() + 1);
    return grpc::Status::OK;
  }

  grpc::Status Chat(grpc::ServerContext* /*context*/,
                    grpc::ServerReaderWriter<Note, Note>* stream) override {
    for (Note note; stream->Read(&note);) stream->Write(note);
    return grpc::Status::OK;
  }

  bool OneIn(unsigned many) {
    const std::lock_guard lock(mu_);
    return random_() % many == 0;
  }

  std::atomic<int64_t> attempts_{0};
  std::mutex mu_;  // Guards the rest.
  std::mt19937 random_{1};
};

}  // namespace
}  // namespace grpc_retry::bench

int main(int argc, char** argv) {
  grpc_retry::bench::Service service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(),
                           &port);
  // Otherwise it starts and ends a thread for almost every call.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 8);
  if (argc > 1) {
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                               std::stoi(argv[1]));
  }
  const auto server = builder.RegisterService(&service).BuildAndStart();
  std::cout << "127.0.0.1:" << port << std::endl;
  server->Wait();
}
