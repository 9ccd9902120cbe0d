#include "tests/sim/payload.h"

#include <array>
#include <cstring>
#include <memory>
#include <vector>

namespace grpc_retry::sim {
namespace {

class PayloadResumer final : public Resumer {
 public:
  std::optional<Verdict> OnMessage(grpc::ByteBuffer message) override {
    last_ = Payload::From(message);
    return last_.verdict;
  }
  std::optional<grpc::ByteBuffer> NextRequest() const override {
    return Payload{last_.attempt, last_.index}.ToBytes();
  }

 private:
  Payload last_;
};

}  // namespace

Payload Payload::From(const grpc::ByteBuffer& bytes) {
  Payload payload{-1, -1};
  grpc::Slice first;
  if (!bytes.TrySingleSlice(&first).ok()) {
    std::vector<grpc::Slice> slices;
    if (!bytes.Dump(&slices).ok() || slices.empty()) return payload;
    first = slices.front();
  }
  std::memcpy(&payload, first.begin(), sizeof payload);
  return payload;
}

grpc::ByteBuffer Payload::ToBytes() const {
  static std::array<char, kMostPadding> zeros{};
  const std::array<grpc::Slice, 2> slices = {
      grpc::Slice(this, sizeof *this),
      grpc::Slice(zeros.data(), padding, grpc::Slice::STATIC_SLICE)};
  return {slices.data(), padding == 0 ? 1U : 2U};
}

ResumeHook ResumeAfterLastPayload() {
  return [](const grpc::ByteBuffer& /*request*/) {
    return std::make_unique<PayloadResumer>();
  };
}

}  // namespace grpc_retry::sim
