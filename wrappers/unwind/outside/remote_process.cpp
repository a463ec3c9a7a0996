#include "wrappers/unwind/outside/remote_process.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <iterator>
#include <sstream>
#include <string_view>

#include "wrappers/system/processes.hpp"
#include "wrappers/unwind/outside/static_program.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t piece_size = 4096;  // no page is smaller, so a piece can be read whole or not at all
constexpr std::size_t stack_top_size = 2 * piece_size;
constexpr std::size_t largest_read = 64 << 20;

}  // namespace

bool RemoteProcess::begin_walk(const std::string& folder, Word stack_pointer) {
    folder_ = folder;
    ++walks_;
    pieces_.clear();
    Bytes top = copy(stack_pointer, stack_top_size);
    if (top.empty()) {
        // After an exec, the open file still means the memory of the program before.
        memory_ = OwnedDescriptor{open((folder + "/mem").c_str(), O_RDONLY | O_CLOEXEC)};
        mappings_.clear();
        libraries_.clear();
        top = copy(stack_pointer, stack_top_size);
    }
    move_window(stack_pointer, top);
    return !top.empty();
}

Bytes RemoteProcess::copy(Word address, std::size_t size) const {
    std::vector<std::byte> bytes(size);
    const ssize_t count = pread(memory_.get(), bytes.data(), size, static_cast<off_t>(address));
    if (count <= 0) return {};
    bytes.resize(static_cast<std::size_t>(count));
    return pieces_.emplace_front(Piece{address, std::move(bytes)}).bytes;
}

Bytes RemoteProcess::fetch(Word address, std::size_t size) const {
    constexpr std::size_t pieces_searched = 32;
    if (size > largest_read) return {};
    std::size_t searched = 0;
    for (auto piece = pieces_.begin(); piece != pieces_.end() && searched++ < pieces_searched; ++piece) {
        const Bytes found = CopiedMemory{piece->start, piece->bytes}.bytes_at(address, size);
        if (found.size() == size) return found;
    }
    const Word start = address - address % piece_size;
    const std::size_t pieces = (address - start + size + piece_size - 1) / piece_size;
    return CopiedMemory{start, copy(start, pieces * piece_size)}.bytes_at(address, size);
}

/// "55d0c8a01000-55d0c8a02000 r-xp 00001000 fe:01 1234    /home/me/a.out"
void RemoteProcess::read_mappings() {
    mappings_read_in_walk_ = walks_;
    mappings_.clear();
    Word header = 0;
    std::string header_path;
    std::istringstream lines{file_text(folder_ + "/maps")};
    for (std::string line; std::getline(lines, line);) {
        Word begin = 0, end = 0, offset = 0;
        char execute = 0;
        int path_start = 0;
        // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
        if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*c%*c%c%*c %" SCNx64 " %*s %*s %n", &begin,
                        &end, &execute, &offset, &path_start) != 4) {
            continue;
        }
        const std::string path = line.substr(static_cast<std::size_t>(path_start));
        // lld's segments may all begin in the file's first page. Only the first has the true header.
        const bool continues = path == header_path && mappings_.upper_bound(header) == mappings_.end();
        if (offset == 0 && !path.empty() && !continues) header = begin, header_path = path;
        if (execute != 'x') continue;
        const bool is_loader = std::string_view{path}.substr(path.rfind('/') + 1).starts_with("ld-");
        mappings_[end] = {begin, header, is_loader};
    }
    std::erase_if(libraries_, [this](const auto& entry) { return !is_executable(entry.second.code.begin); });
}

const RemoteProcess::Mapping* RemoteProcess::mapping_at(Word address) const {
    const auto found = mappings_.upper_bound(address);
    return found != mappings_.end() && found->second.begin <= address ? &found->second : nullptr;
}

bool RemoteProcess::is_executable(Word address) const {
    return mapping_at(address) != nullptr;
}

/// Null where the list of mappings is out of date, or no ELF header leads to this one.
RemoteProcess::Library* RemoteProcess::checked_library(const Mapping& mapping) {
    if (const auto known = libraries_.find(mapping.header); known != libraries_.end()) {
        Library& library = known->second;
        if (library.checked_in_walk == walks_ || fingerprint_of(*this, library.code) == library.fingerprint) {
            library.checked_in_walk = walks_;
            return &library;
        }
        libraries_.erase(known);
    }
    const std::optional<LoadedCode> code = read_loaded_code(*this, mapping.header);
    if (!code) return nullptr;
    notes = {};
    return &(libraries_[mapping.header] = {*code, fingerprint_of(*this, *code), mapping.is_loader, walks_});
}

RemoteProcess::Library* RemoteProcess::library_at(Word address) {
    const Mapping* const mapping = mapping_at(address);
    Library* const library = mapping != nullptr ? checked_library(*mapping) : nullptr;
    if (library != nullptr && library->code.contains(address)) return library;
    // Reading the list takes a millisecond, which generated code must not cost at every walk.
    constexpr std::uint64_t walks_between_lists = 100;
    const std::uint64_t age = walks_ - mappings_read_in_walk_;
    if (age < (library != nullptr && mapping->begin >= library->code.end ? walks_between_lists : 1))
        return nullptr;
    read_mappings();
    return library_at(address);
}

const LoadedCode* RemoteProcess::code_at(Word address) {
    const Library* const library = library_at(address);
    return library != nullptr ? &library->code : nullptr;
}

std::optional<FrameDescription> RemoteProcess::description_at(Word address) {
    Library* const library = library_at(address);
    if (library == nullptr || library->code.table.rows != 0) return WalkedProcess::description_at(address);
    if (!library->index) library->index = index_descriptions(folder_ + "/exe", library->code, *this);
    const auto behind = library->index->upper_bound(address);
    if (behind == library->index->begin()) return std::nullopt;
    const std::optional<FrameDescription> description =
        read_description(*this, std::prev(behind)->second, {});
    return description && description->contains(address) ? description : std::nullopt;
}

bool RemoteProcess::is_loader(const LoadedCode& code) const {
    return libraries_.at(code.header).is_loader;
}

FrameStop RemoteProcess::stop_at(Word address, Arrival arrival) {
    const bool is_returning = arrival == Arrival::returning;
    const Word inside = is_returning ? address - 1 : address;
    const Word key = 2 * address + (is_returning ? 1 : 0);
    if (const Library* library = library_at(inside)) {
        if (const auto known = library->stops.find(key); known != library->stops.end()) return known->second;
    }
    if (is_returning && !is_executable(address) && !is_executable(inside)) return {};
    const FrameStop stop = WalkedProcess::stop_at(address, arrival);
    if (Library* library = library_at(inside)) library->stops.emplace(key, stop);
    return stop;
}

}  // namespace mpiprof
