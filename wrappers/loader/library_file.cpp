#include "wrappers/loader/library_file.hpp"

#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "wrappers/inject/runtime/freestanding/elf_view.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {
namespace {

std::string machine_name(std::uint16_t machine) {
    switch (machine) {
        case EM_X86_64: return "x86-64";
        case EM_386: return "x86";
        case EM_AARCH64: return "AArch64";
        case EM_ARM: return "Arm";
        case EM_PPC64: return "POWER";
        case EM_RISCV: return "RISC-V";
        default: return "ELF machine " + std::to_string(machine);
    }
}

LibraryFile inspect_native(const ElfView& object, std::uint16_t type, std::uint64_t file_size) {
    const Elf64_Dyn* flags = object.find_dynamic(DT_FLAGS_1);
    if (type == ET_EXEC || (flags != nullptr && (flags->d_un.d_val & DF_1_PIE) != 0)) {
        return {.defect = "is a program, not a shared library"};
    }
    if (type != ET_DYN) return {.defect = "is not a shared library"};
    const Elf64_Phdr* dynamic = object.find_header(PT_DYNAMIC);
    if (dynamic != nullptr && dynamic->p_filesz == 0)
        return {.defect = "is a separate debug file, not a shared library"};
    const auto is_cut = [file_size](const Elf64_Phdr& header) {
        return header.p_type == PT_LOAD && header.p_offset + header.p_filesz > file_size;
    };
    if (object.headers().empty() || std::ranges::any_of(object.headers(), is_cut)) {
        return {.defect = "is cut short", .is_damaged_or_foreign = true};
    }
    if (object.dynamic().empty()) return {.defect = "is not a shared library"};
    return {.soname = std::string{object.soname()}, .build_mark = std::string{object.build_mark().view()}};
}

LibraryFile inspect_bytes(std::string_view bytes) {
    if (bytes.starts_with("!<arch>")) return {.defect = "is a static archive, not a shared library"};
    if (!bytes.starts_with(ELFMAG) || bytes.size() < sizeof(Elf64_Ehdr))
        return {.defect = "is not a shared library"};
    Elf64_Ehdr header{};
    std::memcpy(&header, bytes.data(), sizeof header);
    if (is_native(header)) return inspect_native(ElfView::of_file(bytes), header.e_type, bytes.size());
    const std::string width = header.e_ident[EI_CLASS] == ELFCLASS32 ? "32-bit " : "";
    return {.defect = "has the wrong architecture: it is for " + width + machine_name(header.e_machine) +
                      ", and the host is " + machine_name(this_machine),
            .is_damaged_or_foreign = true};
}

bool gains_privileges(const std::filesystem::path& file) {
    struct stat status {};
    struct statvfs volume {};
    if (stat(file.c_str(), &status) != 0 || statvfs(file.c_str(), &volume) != 0) return false;
    if ((volume.f_flag & ST_NOSUID) != 0) return false;
    return ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) != 0 && (status.st_mode & S_IXGRP) != 0 &&
            status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(file.c_str(), "security.capability", nullptr, 0) > 0);
}

}  // namespace

LibraryFile inspect_library(const std::filesystem::path& file) {
    if (access(file.c_str(), R_OK) != 0) {
        return {.defect = errno == ENOENT ? "does not exist" : "cannot be read: " + system_message(errno)};
    }
    return inspect_bytes(RawMapping{file.c_str()}.bytes());
}

LibraryCopy library_copy(std::string name, const std::filesystem::path& file) {
    const LibraryFile library = inspect_library(file);
    if (!library.defect.empty()) return {.name = std::move(name)};
    std::error_code ignored;
    return {std::move(name), file, library.build_mark, std::filesystem::file_size(file, ignored)};
}

ProgramFile inspect_program(const std::filesystem::path& file) {
    const RawMapping mapping{file.c_str()};
    const ElfView object = ElfView::of_file(mapping.bytes());
    if (object.headers().empty()) return {};
    // The loader itself has no interpreter either, but it has a soname.
    if (object.interpreter().empty())
        return {object.soname().empty() ? ProgramKind::statically_linked : ProgramKind::other};
    return {gains_privileges(file) ? ProgramKind::privileged : ProgramKind::dynamic,
            std::string{object.interpreter()}};
}

std::string real_path(const std::filesystem::path& file) {
    std::error_code error;
    const std::filesystem::path resolved = std::filesystem::canonical(file, error);
    return error ? file : resolved;
}

}  // namespace mpiprof
