#include "interceptor/src/config/file_watch.h"

#include <filesystem>
#include <memory>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/base/thread.h"
#include "interceptor/src/config/config.h"

namespace grpc_retry {
namespace internal {
namespace {

constexpr absl::Duration kPollPeriod = absl::Milliseconds(400);

std::string AbsolutePath(const std::string& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  return error ? path : absolute.string();
}

}  // namespace

FileWatch::FileWatch(const std::string& path)
    : name_(path), path_(AbsolutePath(path)) {}

absl::StatusOr<Options> FileWatch::Load() {
  in_force_ = last_tried_ = last_read_ = Read();
  return Parse(in_force_);
}

void FileWatch::Poll(Publisher& publisher) {
  const Contents before = std::exchange(last_read_, Read());
  if (last_read_ != before || last_read_ == last_tried_) return;
  last_tried_ = last_read_;
  if (last_read_ != in_force_) {
    const absl::StatusOr<Options> options = Parse(last_read_);
    if (!options.ok()) {
      const std::string error(options.status().message());
      if (publisher.config_error().Exchange(error) == error) return;
      return LogLine("the options stay as they were: " + error);
    }
    in_force_ = last_read_;
    publisher.Reload(Settings::Of(*options));
  }
  if (!publisher.config_error().Exchange("").empty()) {
    LogLine(Escape(name_) + " can be loaded again");
  }
}

// Reading a pipe or a device could block for good, and would use up its bytes.
FileWatch::Contents FileWatch::Read() const {
  std::error_code unused;
  if (std::filesystem::is_other(path_, unused)) {
    return absl::FailedPreconditionError(
        absl::StrCat(Escape(name_), ": is not a regular file"));
  }
  return ReadFile(path_, kLargestConfig + 1);
}

absl::StatusOr<Options> FileWatch::Parse(const Contents& contents) const {
  if (!contents.ok()) return contents.status();
  return OptionsAfterWarning(ReadConfig(*contents, name_));
}

}  // namespace internal

absl::StatusOr<LiveOptions> LiveOptions::Watch(const std::string& path,
                                               const Options& from_code) {
  internal::FileWatch file(path);
  const absl::StatusOr<Options> options = file.Load();
  if (!options.ok()) return options.status();
  const LiveOptions merged(from_code);
  merged.publisher_->Reload(internal::Settings::Of(*options));
  const LiveOptions live(merged.Get());  // Its versions count from 1.
  const bool started = internal::StartThread(
      [file, watched = std::weak_ptr(live.publisher_)]() mutable {
        for (;;) {
          absl::SleepFor(internal::kPollPeriod);
          const auto publisher = watched.lock();
          if (publisher == nullptr) return;
          file.Poll(*publisher);
        }
      });
  if (started) return live;
  return absl::ResourceExhaustedError(absl::StrCat(
      internal::Escape(path), ": no thread could start to watch it"));
}

}  // namespace grpc_retry
