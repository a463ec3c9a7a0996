#include "wrappers/container/image_files.hpp"

#include <sys/sendfile.h>

#include <cstring>

#include "wrappers/inject/loads/load_log.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

/// Not fstat, which an image that is mounted with FUSE refuses to processes outside its container.
off_t size_of(int file) {
    return std::max<off_t>(lseek(file, 0, SEEK_END), 0);
}

std::string leading_version(std::string_view text) {
    const std::size_t minor = text.find('.') + 1;
    return std::string{text.substr(0, text.find_first_not_of("0123456789", minor))};
}

/// A stripped copy has the same build-id, so the size counts too.
bool host_has(const std::string& path, const std::string& name, off_t size) {
    const RawMapping file{path.c_str()};
    return std::ssize(file.bytes()) == size && saved_name(ElfView::of_file(file.bytes())).view() == name;
}

/// Returns the number of the error, or 0.
int copy_contents(int source, off_t size, int target) {
    for (off_t done = 0; done < size;) {
        const ssize_t sent = sendfile(target, source, &done, static_cast<std::size_t>(size - done));
        if (sent <= 0) return sent < 0 ? errno : EIO;
    }
    return 0;
}

}  // namespace

std::string glibc_version_of(int libc) {
    // The version is in the banner. Distributions add newer symbol versions to an old glibc.
    constexpr std::string_view banner = " release version ";
    std::string bytes(static_cast<std::size_t>(size_of(libc)), '\0');
    if (pread(libc, bytes.data(), bytes.size(), 0) < 0) return "";
    const std::size_t found = bytes.find(banner);
    return found == std::string::npos ? "" : leading_version(bytes.substr(found + banner.size(), 16));
}

std::string glibc_needed_by(const fs::path& library) {
    constexpr std::string_view prefix = "GLIBC_";
    const RawMapping file{library.c_str()};
    const ElfView object = ElfView::of_file(file.bytes());
    const Elf64_Dyn* const table_size = object.find_dynamic(DT_STRSZ);
    std::string newest = "2.0";
    for (Elf64_Dyn place{}; table_size != nullptr && place.d_un.d_val < table_size->d_un.d_val;) {
        const std::string_view text = object.text_of(&place);
        place.d_un.d_val += text.size() + 1;
        if (!text.starts_with("GLIBC_2.")) continue;
        const std::string version = leading_version(text.substr(prefix.size()));
        if (strverscmp(version.c_str(), newest.c_str()) > 0) newest = version;
    }
    return newest;
}

bool lacks_beside_libc(const Request& request, std::string_view name) {
    std::error_code error;
    const fs::path libc = fs::read_symlink("/proc/self/fd/" + std::to_string(request.file.get()), error);
    const fs::path folder = "/proc/" + std::to_string(request.sender) + "/root" + libc.parent_path().string();
    const auto is_missing = [&](const fs::path& file) {
        return fs::symlink_status(folder / file, error).type() == fs::file_type::not_found;
    };
    return is_missing(name) && !is_missing(libc.filename());
}

void ImageCopies::save(const Request& request) {
    const std::string name = request.word(WordTag::identity);
    const std::string path = request.word(WordTag::path);
    const bool is_file_name = !name.empty() && name.find_first_of("./") == std::string::npos;
    if (!is_file_name || !seen_.insert(name).second) return;
    const off_t size = size_of(request.file.get());
    if (host_has(path, name, size)) return;
    const int error = copy_once(request.file.get(), size, name);
    if (error == 0 || failure_) return;
    failure_ = {.what = "cannot copy " + path + " out of the container, so its code stays unnamed",
                .cause = system_message(error),
                .remedy = remedy_for_error(error, "choose a folder that has free space, with -o DIR")};
}

int ImageCopies::copy_once(int file, off_t size, const std::string& name) const {
    // Whoever creates the draft makes the copy. The other ranks go on at once.
    const fs::path copy = saved_object_path(run_, name);
    const fs::path draft = copy.string() + ".draft";
    std::error_code error;
    if (fs::exists(copy, error)) return 0;
    fs::create_directories(copy.parent_path(), error);
    const OwnedDescriptor target{open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    if (target.get() < 0) return errno == EEXIST ? 0 : errno;

    error.assign(copy_contents(file, size, target.get()), std::system_category());
    if (!error) fs::rename(draft, copy, error);
    if (error) unlink(draft.c_str());
    if (error || !collected_folder_) return error.value();
    const fs::path link = saved_object_path(*collected_folder_, name);
    fs::create_directories(link.parent_path(), error);
    fs::create_hard_link(copy, link, error);
    return error.value();
}

}  // namespace mpiprof
