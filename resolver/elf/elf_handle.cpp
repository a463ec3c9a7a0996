#include "resolver/elf/elf_handle.hpp"

#include <gelf.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "wrappers/message/problem.hpp"

namespace mpiprof {
namespace {

void start_libelf() {
    [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
}

Error unreadable_elf(const std::string& path, const std::string& cause) {
    return Error{{.what = "cannot read " + path + ": " + cause,
                  .remedy = "check the path, and that you may read the file"}};
}

}  // namespace

ElfHandle::ElfHandle(const std::string& path, const std::function<void(const ElfHandle&)>& while_open) {
    start_libelf();
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) throw unreadable_elf(path, system_message(errno));
    if (!S_ISREG(status.st_mode)) throw unreadable_elf(path, "it is not a regular file");

    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream{std::fopen(path.c_str(), "re"), std::fclose};
    if (!stream) throw unreadable_elf(path, system_message(errno));
    elf_.reset(elf_begin(fileno(stream.get()), ELF_C_READ_MMAP, nullptr));
    require_elf(path);
    if (while_open) while_open(*this);
    elf_cntl(get(), ELF_C_FDREAD);
}

ElfHandle::ElfHandle(std::vector<std::byte> image, const std::string& name) : memory_{std::move(image)} {
    start_libelf();
    elf_.reset(elf_memory(reinterpret_cast<char*>(memory_.data()), memory_.size()));
    require_elf(name);
}

Bytes ElfHandle::image() const {
    std::size_t size = 0;
    const char* const start = elf_rawfile(get(), &size);
    return bytes_of({start, size});
}

void ElfHandle::require_elf(const std::string& name) const {
    GElf_Ehdr header;
    if (elf_ && elf_kind(get()) == ELF_K_ELF && gelf_getehdr(get(), &header) != nullptr) return;
    throw Error{
        {.what = name + " is not an ELF file",
         .remedy = "name a program, a shared library or a debug file; `file -L` tells what a file is"}};
}

}  // namespace mpiprof
