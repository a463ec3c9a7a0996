#include "resolver/model/stored_bytes.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "wrappers/message/problem.hpp"

namespace mpiprof {
namespace {

/// For fewer bytes, the file saves too little to be worth a system call.
constexpr std::size_t least_spilled_size = 128;

std::atomic<std::size_t> bytes_in_memory = 0;

/// A file without a name, so that it vanishes however the process ends.
class SpillFile {
public:
    SpillFile() {
        const char* const folder = std::getenv("TMPDIR");
        std::string pattern = std::string{folder != nullptr ? folder : "/tmp"} + "/mpiprof-ranks.XXXXXX";
        descriptor_ = mkstemp(pattern.data());
        if (descriptor_ < 0) fail();
        unlink(pattern.c_str());
    }
    SpillFile(const SpillFile&) = delete;
    SpillFile& operator=(const SpillFile&) = delete;
    ~SpillFile() { close(descriptor_); }

    /// The process has one, for as long as something lies in it.
    static std::shared_ptr<SpillFile> shared() {
        static std::mutex mutex;
        static std::weak_ptr<SpillFile> current;
        const std::scoped_lock lock{mutex};
        std::shared_ptr<SpillFile> file = current.lock();
        if (!file) current = file = std::make_shared<SpillFile>();
        return file;
    }

    off_t append(std::string_view bytes) {
        const off_t offset = size_.fetch_add(std::ssize(bytes));
        if (pwrite(descriptor_, bytes.data(), bytes.size(), offset) != std::ssize(bytes)) fail();
        return offset;
    }

    std::string read(off_t offset, std::size_t size) const {
        std::string bytes(size, '\0');
        if (pread(descriptor_, bytes.data(), size, offset) != std::ssize(bytes)) fail();
        return bytes;
    }

private:
    [[noreturn]] static void fail() {
        throw Error{{.what = "cannot keep the ranks' data in a temporary file: " + system_message(errno),
                     .remedy = remedy_for_error(
                         errno, "set TMPDIR to a folder with free space, or report on fewer ranks")}};
    }

    int descriptor_ = -1;
    std::atomic<off_t> size_ = 0;
};

}  // namespace

class StoredBytes::Piece {
public:
    explicit Piece(std::string_view bytes, std::size_t limit = memory_limit) : size_{bytes.size()} {
        if (size_ < least_spilled_size || bytes_in_memory + size_ <= limit) {
            bytes_ = std::string{bytes};
            bytes_in_memory += size_;
        } else {
            file_ = SpillFile::shared();
            offset_ = file_->append(bytes);
        }
    }
    Piece(const Piece&) = delete;
    Piece& operator=(const Piece&) = delete;
    ~Piece() { bytes_in_memory -= bytes_.size(); }

    std::string read() const { return file_ ? file_->read(offset_, size_) : bytes_; }

private:
    std::string bytes_;
    std::shared_ptr<SpillFile> file_;
    off_t offset_ = 0;
    std::size_t size_;
};

StoredBytes::StoredBytes(std::string_view bytes)
    : piece_{bytes.empty() ? nullptr : std::make_shared<const Piece>(bytes)} {}

void StoredBytes::set_aside() {
    if (appended_.empty()) return;
    piece_ = std::make_shared<const Piece>(read());
    std::string{}.swap(appended_);  // clear would keep its memory
}

std::string StoredBytes::read() const {
    return piece_ ? piece_->read() + appended_ : appended_;
}

RarelyReadBytes::RarelyReadBytes(std::string_view bytes) {
    try {
        piece_ = std::make_shared<const StoredBytes::Piece>(bytes, StoredBytes::memory_limit / 64);
    } catch (const Error&) {
        piece_ = std::make_shared<const StoredBytes::Piece>(bytes);
    }
}

std::string RarelyReadBytes::read() const {
    return piece_ ? piece_->read() : "";
}

}  // namespace mpiprof
