#include <algorithm>
#include <array>
#include <optional>

#include "resolver/code/decoders.hpp"

namespace mpiprof {
namespace {

/// One instruction word, and the classes of encoding that matter here.
struct A64 {
    std::uint32_t word;

    std::uint32_t bits(unsigned low, unsigned count) const { return word >> low & ((1U << count) - 1); }
    std::uint32_t without(unsigned low, unsigned count) const { return word & ~(((1U << count) - 1) << low); }
    std::uint64_t signed_bits(unsigned low, unsigned count) const {
        const std::uint64_t sign = std::uint64_t{1} << (count - 1);
        return (bits(low, count) ^ sign) - sign;
    }
    bool is(std::uint32_t mask, std::uint32_t pattern) const { return (word & mask) == pattern; }

    std::uint32_t destination() const { return bits(0, 5); }
    std::uint32_t base() const { return bits(5, 5); }

    bool is_nop() const { return word == 0xd503201f; }
    bool is_b() const { return is(0xfc000000, 0x14000000); }
    bool is_bl() const { return is(0xfc000000, 0x94000000); }
    bool is_b_cond_or_cbz() const { return is(0xff000000, 0x54000000) || is(0x7e000000, 0x34000000); }
    bool is_tbz() const { return is(0x7e000000, 0x36000000); }
    bool is_br() const { return is(0xfefff000, 0xd61f0000); }
    bool is_blr() const { return is(0xfefff000, 0xd63f0000); }
    bool is_ret() const { return is(0xfffff000, 0xd65f0000); }
    bool is_adr() const { return is(0x9f000000, 0x10000000); }
    bool is_adrp() const { return is(0x9f000000, 0x90000000); }
    bool is_literal_load() const { return is(0x3b000000, 0x18000000); }
    bool is_add_immediate() const { return is(0xffc00000, 0x91000000); }
    bool is_offset_access() const { return is(0x3b000000, 0x39000000); }
    bool is_pointer_load() const { return is(0xffc00000, 0xf9400000); }
    bool is_register_move() const { return is(0xffe0ffe0, 0xaa0003e0); }
    bool is_pair_load() const { return is(0x3e400000, 0x28400000); }
    bool is_vector() const { return bits(26, 1) != 0; }

    bool writes_destination() const {
        const bool computes = is(0x1c000000, 0x10000000) || is(0x0e000000, 0x0a000000);
        const bool compares = is(0x1fe00000, 0x1a400000);
        const bool loads = is(0x0e000000, 0x08000000) && (bits(22, 1) != 0 || is(0x30800000, 0x30800000));
        const bool leaves_vector =
            (is(0x5f20fc00, 0x1e200000) && bits(16, 3) != 2 && bits(16, 3) != 3 && bits(16, 3) != 7) ||
            is(0xbfe0ec00, 0x0e002c00);
        const bool reads_system_register = is(0xfff00000, 0xd5300000);
        return (computes && !compares) || loads || leaves_vector || reads_system_register;
    }

    std::uint64_t adr_distance() const { return signed_bits(5, 19) << 2 | bits(29, 2); }
    std::uint32_t adr_form() const { return A64{without(5, 19)}.without(29, 2); }
    unsigned access_shift() const { return is_vector() && bits(23, 1) != 0 ? 4 : bits(30, 2); }
};

Instruction describe_word(A64 code, std::uint64_t address) {
    using Kind = Instruction::Kind;
    Instruction instruction{.address = address, .form = code.word, .size = 4};
    const auto refer = [&](Kind kind, unsigned low, unsigned count) {
        instruction.kind = kind;
        instruction.target = address + 4 * code.signed_bits(low, count);
        instruction.form = code.without(low, count);
    };
    if (code.is_nop()) {
        instruction.kind = Kind::padding;
    } else if (code.is_b() || code.is_bl()) {
        refer(code.is_b() ? Kind::jump : Kind::call, 0, 26);
    } else if (code.is_b_cond_or_cbz() || code.is_tbz()) {
        refer(Kind::jump, 5, code.is_tbz() ? 14 : 19);
    } else if (code.is_literal_load()) {
        refer(Kind::data, 5, 19);
        instruction.access_size = static_cast<std::uint16_t>(4U << code.bits(30, code.is_vector() ? 2 : 1));
    } else if (code.is_adr() || code.is_adrp()) {
        instruction.kind = code.is_adr() ? Kind::data : Kind::page;
        instruction.target = code.is_adr() ? address + code.adr_distance()
                                           : (address & ~std::uint64_t{0xfff}) + (code.adr_distance() << 12);
        instruction.form = code.adr_form();
    }
    return instruction;
}

/// An address takes two instructions: adrp for its page, and a later add, load or store for the rest.
/// This follows each page along the control flow. One path to each instruction is enough: where a page is
/// used, every path brings the same one.
class PageTracker {
public:
    PageTracker(const std::vector<A64>& words, std::vector<Instruction>& instructions)
        : words_{words}, instructions_{instructions}, visited_(words.size()) {}

    void run() {
        // What no branch leads to is a case of a jump table, or a landing pad.
        for (std::size_t index = 0; index < words_.size(); ++index) {
            if (visited_[index] || words_[index].is_nop()) continue;
            pending_.push_back({index, at_indirect_jump_.value_or(across_calls_)});
            while (!pending_.empty()) {
                Path path = pending_.back();
                pending_.pop_back();
                follow(path);
            }
        }
    }

private:
    using Pages = std::array<std::optional<std::uint64_t>, 32>;
    struct Path {
        std::size_t index;
        Pages pages;
    };

    void follow(Path& path) {
        for (; path.index < words_.size() && !visited_[path.index]; ++path.index) {
            visited_[path.index] = true;
            const A64 code = words_[path.index];
            Instruction& instruction = instructions_[path.index];
            if (const auto page = path.pages[code.base()]) complete_address(code, *page, instruction);
            update(path.pages, code, instruction);
            if (instruction.kind == Instruction::Kind::jump) {
                pending_.push_back({(instruction.target - instructions_.front().address) / 4, path.pages});
            }
            if (code.is_bl() || code.is_blr()) note_call(path.pages);
            if (code.is_br()) at_indirect_jump_ = path.pages;
            if (code.is_b() || code.is_br() || code.is_ret()) return;
        }
    }

    void note_call(const Pages& pages) {
        for (std::size_t number = 0; number < pages.size(); ++number) {
            if (pages[number]) across_calls_[number] = pages[number];
        }
    }

    static void complete_address(A64 code, std::uint64_t page, Instruction& instruction) {
        if (!code.is_add_immediate() && !code.is_offset_access()) return;
        const unsigned shift = code.is_add_immediate() ? 0 : code.access_shift();
        instruction.kind = Instruction::Kind::data;
        instruction.target = page + (code.bits(10, 12) << shift);
        instruction.access_size = code.is_add_immediate() ? 0 : static_cast<std::uint16_t>(1U << shift);
        instruction.form = code.is_pointer_load() ? 0x91000000 | code.bits(0, 10) : code.without(10, 12);
    }

    static void update(Pages& pages, A64 code, const Instruction& instruction) {
        constexpr std::size_t first_callee_saved = 19;
        if (code.is_adrp()) {
            pages[code.destination()] = instruction.target;
        } else if (code.is_register_move()) {
            pages[code.destination()] = pages[code.bits(16, 5)];
        } else if (code.is_bl() || code.is_blr()) {
            std::fill_n(pages.begin(), first_callee_saved, std::nullopt);
        } else if (code.writes_destination()) {
            pages[code.destination()].reset();
            if (code.is_pair_load()) pages[code.bits(10, 5)].reset();
        }
    }

    const std::vector<A64>& words_;
    std::vector<Instruction>& instructions_;
    std::vector<bool> visited_;
    std::vector<Path> pending_;
    std::optional<Pages> at_indirect_jump_;
    Pages across_calls_{};  ///< what a landing pad may find: the pages that were kept over some call
};

}  // namespace

std::vector<Instruction> decode_aarch64(Bytes code, std::uint64_t address) {
    std::vector<A64> words;
    std::vector<Instruction> instructions;
    Cursor cursor{code};
    while (cursor.remaining() >= sizeof(A64)) {
        words.push_back(cursor.read<A64>());
        instructions.push_back(describe_word(words.back(), address + cursor.position() - sizeof(A64)));
    }
    PageTracker{words, instructions}.run();
    if (const std::size_t rest = cursor.remaining(); rest != 0) {
        instructions.push_back({.address = address + cursor.position(),
                                .form = fold_hash(0, code.last(rest)),
                                .size = static_cast<std::uint8_t>(rest)});
    }
    return instructions;
}

}  // namespace mpiprof
