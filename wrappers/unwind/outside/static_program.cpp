#include "wrappers/unwind/outside/static_program.hpp"

#include <elf.h>

#include <array>
#include <fstream>

namespace mpiprof {
namespace {

template <class Value>
Value read_from(std::ifstream& file, std::uint64_t offset) {
    Value value{};
    file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&value), sizeof value);
    return value;
}

/// Of size 0 where there is none.
Elf64_Shdr find_eh_frame(std::ifstream& file, const Elf64_Ehdr& header) {
    const auto section = [&](std::uint64_t number) {
        return read_from<Elf64_Shdr>(file, header.e_shoff + number * sizeof(Elf64_Shdr));
    };
    constexpr auto name = std::to_array(".eh_frame");
    const std::uint64_t names = section(header.e_shstrndx).sh_offset;
    for (std::uint64_t number = 0; number < header.e_shnum; ++number) {
        if (read_from<std::array<char, name.size()>>(file, names + section(number).sh_name) == name)
            return section(number);
    }
    return {};
}

}  // namespace

std::map<Word, Word> index_descriptions(const std::string& file, const LoadedCode& code,
                                        const ThreadMemory& memory) {
    std::ifstream stream{file, std::ios::binary};
    const auto header = read_from<Elf64_Ehdr>(stream, 0);
    if (!stream || code.bias + header.e_entry != entry_of(memory, code)) return {};
    const Elf64_Shdr section = find_eh_frame(stream, header);
    const Word start = code.bias + section.sh_addr;
    std::map<Word, Word> index;
    for_each_description(
        CopiedMemory{start, memory.bytes_at(start, section.sh_size)}, {},
        [&](Word address, const FrameDescription& description) { index[description.begin] = address; });
    return index;
}

}  // namespace mpiprof
