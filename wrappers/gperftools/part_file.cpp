#include "wrappers/gperftools/part_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "wrappers/gperftools/imports.hpp"
#include "wrappers/rundir/gperftools_part.hpp"

namespace mpiprof {
namespace {

/// No process has this descriptor. The file is opened anew for each of the few writes.
constexpr int placeholder_descriptor = INT_MAX;
constexpr std::size_t empty_profile_size = 8 * sizeof(std::uintptr_t);  // its header and trailer

enum class PartState { unwritten, writing, dropped };

constinit ControlBlock* control = nullptr;
constinit PartState part_state = PartState::unwritten;
constinit bool keeps_empty_part = false;
constinit unsigned part_number = 0;
constinit std::array<char, PATH_MAX + 48> part_path{};
constinit std::FILE* muted_stream = nullptr;

/// After an exec, the first numbers of this pid are taken.
int create_part_file() {
    for (;;) {
        std::snprintf(part_path.data(), part_path.size(), "%s/cpu.prof.%d.%u", control->rank_folder.data(),
                      getpid(), ++part_number);
        const int file = open(part_path.data(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (file >= 0 || errno != EEXIST) return file;
    }
}

/// Returns an errno value, or 0.
int append_to(int file, const char* bytes, std::size_t size) {
    if (file < 0) return errno;
    int error = 0;
    // Passing ulimit -f would raise SIGXFSZ in the program.
    if (static_cast<std::uint64_t>(lseek(file, 0, SEEK_END)) + size > control->largest_file) error = EFBIG;
    while (size > 0 && error == 0) {
        const ssize_t written = write(file, bytes, size);
        if (written < 0 && errno != EINTR) error = errno;
        if (written < 0) continue;
        bytes += written;
        size -= static_cast<std::size_t>(written);
    }
    if (close(file) != 0 && error == 0) error = errno;
    return error;
}

void write_to_part(const char* bytes, std::size_t size) {
    const bool is_first = part_state == PartState::unwritten;
    if (is_first && size == empty_profile_size && !keeps_empty_part) part_state = PartState::dropped;
    if (part_state == PartState::dropped) return;
    part_state = PartState::writing;
    const int file = is_first ? create_part_file() : open(part_path.data(), O_WRONLY | O_CLOEXEC);
    if (const int error = append_to(file, bytes, size)) {
        if (is_first) unlink(part_path.data());
        part_state = PartState::dropped;
        control->write_error = error;
        control->stopped = true;
    }
}

int redirected_open(const char* path, int flags, mode_t mode) {
    return std::strcmp(path, part_placeholder) == 0 ? placeholder_descriptor : open(path, flags, mode);
}

ssize_t redirected_write(int descriptor, const void* bytes, std::size_t size) {
    if (descriptor != placeholder_descriptor) return write(descriptor, bytes, size);
    write_to_part(static_cast<const char*>(bytes), size);
    return static_cast<ssize_t>(size);
}

}  // namespace

void capture_output(void* libprofiler, ControlBlock& block) {
    control = &block;
    redirect_import(libprofiler, "open", reinterpret_cast<void*>(&redirected_open));
    redirect_import(libprofiler, "open64", reinterpret_cast<void*>(&redirected_open));
    redirect_import(libprofiler, "write", reinterpret_cast<void*>(&redirected_write));
    muted_stream = fopencookie(nullptr, "w", {});
    if (muted_stream == nullptr) return;
    std::setvbuf(muted_stream, nullptr, _IONBF, 0);
    redirect_import(libprofiler, "stderr", static_cast<void*>(&muted_stream));
}

void begin_part() {
    part_state = PartState::unwritten;
    // A run that was too short for a sample must not look like one whose profile is missing.
    keeps_empty_part = getpid() == control->program;
}

void note_no_unloads() {
    if (part_state == PartState::writing) write_to_part(no_unloads_line.data(), no_unloads_line.size());
}

void drop_part_if_empty() {
    keeps_empty_part = false;
}

}  // namespace mpiprof
