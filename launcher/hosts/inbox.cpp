#include "launcher/hosts/inbox.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

namespace mpiprof {

namespace fs = std::filesystem;

Inbox::Inbox(const fs::path& run, SpeakerId speaker)
    : folder_{run / ("incoming." + std::to_string(speaker))} {}

Inbox::~Inbox() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
}

bool Inbox::receive(const RecordLine& message) {
    if (message.key == "file") open_file(message.text(0));
    if (message.key != "data") return message.key == "file";
    const std::string bytes = message.text(0);
    for (std::string_view rest = bytes; !rest.empty();) {
        const ssize_t written = write(file_.get(), rest.data(), rest.size());
        if (written < 0) throw write_error(errno);
        rest.remove_prefix(static_cast<std::size_t>(written));
    }
    return true;
}

const fs::path& Inbox::finish() {
    close_file();
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) throw write_error(error.value());
    return folder_;
}

bool Inbox::deliver(const fs::path& received, const fs::path& place) const {
    std::error_code error;
    if (fs::exists(place, error)) return false;
    fs::create_directories(place.parent_path(), error);
    if (!error) fs::rename(received, place, error);
    if (error) throw write_error(error.value());
    return true;
}

void Inbox::open_file(const fs::path& name) {
    close_file();
    if (name.empty() || name.is_absolute() || std::find(name.begin(), name.end(), "..") != name.end()) {
        throw Error{{.what = "refused a file named " + name.string() + ", which would lie outside the run"}};
    }
    std::error_code reported_by_open;
    fs::create_directories((folder_ / name).parent_path(), reported_by_open);
    file_ = OwnedDescriptor{open((folder_ / name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
    if (file_.get() < 0) throw write_error(errno);
}

/// The host's copy is removed next, so a quota that only strikes on the way to the disk must show now.
void Inbox::close_file() {
    if (file_.get() >= 0 && fsync(file_.get()) != 0 && errno != EINVAL) throw write_error(errno);
    file_ = OwnedDescriptor{};
}

Error Inbox::write_error(int error) const {
    return Error{{.what = "its files cannot be written to " + folder_.parent_path().string() + ": " +
                          system_message(error)}};
}

}  // namespace mpiprof
