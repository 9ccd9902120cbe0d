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

// The thread owns the options only while it changes them, so that nothing of
// the user's outlives the last handle because a read was slow.
bool StartWatching(FileWatch file, const std::weak_ptr<Publisher>& options) {
  return StartThread([file = std::move(file), options]() mutable {
    while (!options.expired()) {
      absl::SleepFor(kPollPeriod);
      if (!file.HasChanged()) continue;
      if (const auto publisher = options.lock()) file.Apply(*publisher);
    }
  });
}

}  // namespace

FileWatch::FileWatch(const std::string& path)
    : name_(path), path_(AbsolutePath(path)) {}

absl::StatusOr<Options> FileWatch::Load() {
  in_force_ = last_tried_ = last_read_ = Read();
  return Parse(in_force_);
}

bool FileWatch::HasChanged() {
  const Contents before = std::exchange(last_read_, Read());
  return last_read_ == before && last_read_ != last_tried_;
}

void FileWatch::Apply(Publisher& publisher) {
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
    publisher.retries().SetFromWatchedFile(Settings::Of(*options).kill_switch);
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
  live.publisher_->retries().SetFromWatchedFile(
      internal::Settings::Of(*options).kill_switch);
  const std::weak_ptr watched = live.publisher_;
  live.publisher_->RunInEachForkedChild([file, watched]() mutable {
    file.Forget();
    internal::StartWatching(file, watched);
  });
  if (internal::StartWatching(file, watched)) return live;
  return absl::ResourceExhaustedError(absl::StrCat(
      internal::Escape(path), ": no thread could start to watch it"));
}

}  // namespace grpc_retry
