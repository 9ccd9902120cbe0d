#ifndef GRPC_RETRY_SRC_ENGINE_SPARE_RECORD_H_
#define GRPC_RETRY_SRC_ENGINE_SPARE_RECORD_H_

#include "interceptor/src/engine/admission.h"
#include "interceptor/src/engine/track_record.h"

namespace grpc_retry::internal {

// How old the spare is, and how its attempts have fared. It needs its owner's
// lock.
class SpareRecord {
 public:
  // An attempt is going to the spare. Returns whether it is to be replaced
  // first.
  bool Use(Instant now);
  void Record(const Evidence& evidence, Sign sign);

  bool is_down() const;
  Instant last_failure() const { return record_.streak_end(); }
  // A spare that is down is replaced less and less often.
  bool MayReplace(Instant now) const { return now - made_ >= least_age_; }
  // When its connections were made, or would be if it were used now.
  Instant MadeAt(Instant now) const;
  TrackRecord::Totals Recent(Instant now) const;

 private:
  TrackRecord record_;
  Instant made_ = Instant::Never();
  Instant last_used_;
  absl::Duration least_age_;
};

// Whether a route has failed a few times in a row, and not only by chance.
bool IsDown(const TrackRecord& route);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_SPARE_RECORD_H_
