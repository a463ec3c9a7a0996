// Files are found by their content, so nothing of a member's place is kept: each lies in a numbered folder
// under its last name, and no link is ever made. No member can therefore lead out of the cache.
#include <elf.h>
#include <fmt/format.h>
#include <libdeflate.h>

#include <cerrno>
#include <climits>
#include <cstdlib>
#include <fstream>

#include "resolver/bytes/mapped_file.hpp"
#include "resolver/debuginfo/archive_reader.hpp"
#include "resolver/debuginfo/sources/user_files.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view draft_prefix = ".unpacking-";

Error cache_error(const std::string& package, const std::string& cause) {
    return Error{{.what = "cannot unpack " + package + " into your cache",
                  .cause = cause,
                  .remedy = "choose a writable folder with free space: export XDG_CACHE_HOME=DIR"}};
}

fs::path package_cache(const std::string& package) {
    const char* const cache = std::getenv("XDG_CACHE_HOME");
    if (cache != nullptr && *cache != '\0') return fs::absolute(cache) / "mpiprof/packages";
    const char* const home = std::getenv("HOME");
    if (home != nullptr && *home != '\0') return fs::absolute(home) / ".cache/mpiprof/packages";
    throw cache_error(package, "neither XDG_CACHE_HOME nor HOME is set");
}

/// By content, so that a new download under an old name is unpacked anew.
std::string cache_name(const std::string& package, Bytes bytes) {
    return fmt::format("{}-{:x}-{:08x}", base_name(package).substr(0, NAME_MAX / 2), bytes.size(),
                       libdeflate_crc32(0, bytes.data(), bytes.size()));
}

/// A folder that is removed unless it is renamed first. It is private to the user.
class DraftFolder {
public:
    explicit DraftFolder(const fs::path& parent) {
        std::string pattern = parent / (std::string{draft_prefix} + "XXXXXX");
        if (mkdtemp(pattern.data()) == nullptr) {
            throw fs::filesystem_error{"mkdtemp", parent, {errno, std::generic_category()}};
        }
        path_ = pattern;
    }
    DraftFolder(const DraftFolder&) = delete;
    DraftFolder& operator=(const DraftFolder&) = delete;
    ~DraftFolder() {
        std::error_code ignored;
        fs::remove_all(path_, ignored);
    }

    const fs::path& path() const { return path_; }

private:
    fs::path path_;
};

/// What killed runs left behind. No unpacking takes a day.
void remove_old_drafts(const fs::path& cache) {
    std::error_code ignored;
    const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours{24};
    for (const fs::directory_entry& entry : fs::directory_iterator{cache}) {
        const bool is_draft = entry.path().filename().string().starts_with(draft_prefix);
        if (is_draft && entry.last_write_time(ignored) < long_ago) fs::remove_all(entry, ignored);
    }
}

class Unpacker {
public:
    Unpacker(const std::string& package, fs::path folder, Progress& progress)
        : activity_{"unpacking " + std::string{base_name(package)}},
          folder_{std::move(folder)},
          progress_{progress} {}

    /// A .deb is an ar archive that holds its files in a tar archive.
    void unpack(ArchiveReader& archive, bool is_deb) {
        while (const auto member = archive.next()) {
            count(*member);
            if (is_deb && member->path.starts_with("data.tar")) {
                ArchiveReader data{&archive};
                unpack(data, false);
            } else if (member->is_regular) {
                save_if_elf(archive, *member);
            }
        }
    }

private:
    void count(const ArchiveMember& member) {
        if (member.size > max_package_size - size_) {
            throw MalformedInput{"it unpacks to more than the limit of " + format_size(max_package_size)};
        }
        if (++members_ > max_package_members) {
            throw MalformedInput{"it has more than the limit of " + count_of(max_package_members, "member")};
        }
        size_ += member.size;
        progress_.update(activity_, members_, 0);
    }

    void save_if_elf(ArchiveReader& archive, const ArchiveMember& member) {
        Bytes piece = archive.read();
        if (!as_text(piece).starts_with(ELFMAG)) return;

        const std::string_view name = base_name(member.path).substr(0, NAME_MAX);
        const bool is_usable = !name.empty() && name != "." && name != "..";
        const fs::path path = folder_ / std::to_string(members_) / (is_usable ? name : "member");
        fs::create_directory(path.parent_path());
        std::ofstream file{path, std::ios::binary};
        for (; file && !piece.empty(); piece = archive.read()) {
            file << as_text(piece);
            progress_.update(activity_, members_, 0);
        }
        file.close();
        if (!file) throw fs::filesystem_error{"write", path, {errno, std::generic_category()}};
    }

    std::string activity_;
    fs::path folder_;
    Progress& progress_;
    std::uint64_t size_ = 0;
    std::uint64_t members_ = 0;
};

void unpack_into(const fs::path& folder, const std::string& package, Bytes bytes, Progress& progress) {
    if (bytes.empty()) throw MalformedInput{"it is empty"};
    ArchiveReader archive{bytes, ArchiveReader::Content::members};
    fs::create_directories(folder.parent_path());
    remove_old_drafts(folder.parent_path());
    const DraftFolder draft{folder.parent_path()};
    Unpacker{package, draft.path(), progress}.unpack(archive, as_text(bytes).starts_with("!<arch>"));

    // Of several runs one wins, and the others use its folder.
    std::error_code error;
    fs::rename(draft.path(), folder, error);
    if (error && !fs::is_directory(folder)) throw fs::filesystem_error{"rename", folder, error};
}

}  // namespace

fs::path unpack_package(const std::string& package, Progress& progress) {
    if (std::error_code ignored; fs::is_directory(package, ignored)) {
        throw Error{{.what = "--package " + package + " is a folder",
                     .remedy = "name each package with --package, or search the folder with --debug-dir"}};
    }
    const MappedFile file{package};
    try {
        fs::path folder = package_cache(package) / cache_name(package, file.bytes());
        if (!fs::is_directory(folder)) unpack_into(folder, package, file.bytes(), progress);
        return folder;
    } catch (const fs::filesystem_error& failure) {
        throw cache_error(package, failure.path1().string() + ": " + failure.code().message());
    } catch (const MalformedInput& damage) {
        const bool is_elf = as_text(file.bytes()).starts_with(ELFMAG);
        throw Error{{.what = "cannot read the package " + package + ": " + damage.what(),
                     .remedy = is_elf
                                   ? "it is an ELF file: name its folder with --debug-dir"
                                   : "--package takes a whole .deb, .ddeb, .rpm or tar; download it again"}};
    }
}

}  // namespace mpiprof
