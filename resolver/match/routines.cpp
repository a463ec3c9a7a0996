#include <algorithm>

#include "resolver/code/instructions.hpp"
#include "resolver/elf/call_frames.hpp"
#include "resolver/match/image.hpp"

namespace mpiprof::matching {
namespace {

/// What an instruction refers to, once the linker's detours through the GOT and the PLT are taken out.
struct Operand {
    Target target;
    std::uint16_t access_size = 0;
};

Target target_of_slot(const Image& image, Address slot) {
    const std::span<const Fixup> fixups = image.fixups_in(slot, 1);
    return !fixups.empty() && fixups.front().kind == Relocation::Kind::pointer ? fixups.front().target
                                                                               : Target{};
}

Target target_of_stub(const Image& image, Address stub) {
    constexpr std::size_t stub_size = 16;
    for (const Instruction& instruction :
         decode_function(image.architecture, image.bytes_at(stub, stub_size), stub)) {
        if (instruction.access_size != 0) return target_of_slot(image, instruction.target);
    }
    return {};
}

Operand linked_operand(const Image& image, const Instruction& instruction) {
    if (image.lies_in(instruction.target, Region::Use::slots))
        return {target_of_slot(image, instruction.target)};
    if (image.lies_in(instruction.target, Region::Use::stubs))
        return {target_of_stub(image, instruction.target)};
    return {{instruction.target}, instruction.access_size};
}

Operand relocated_operand(const Fixup& fixup, const Instruction& instruction) {
    Target target = fixup.target;
    switch (fixup.kind) {
        case Relocation::Kind::slot: return {target};
        case Relocation::Kind::operand: return {target, instruction.access_size};
        case Relocation::Kind::distance:
            // The processor counts from the end of the instruction.
            if (target != Target{}) target.address += instruction.address + instruction.size - fixup.place;
            return {target, instruction.access_size};
        default: return {};
    }
}

class RoutineReader {
public:
    RoutineReader(const Image& image, const Definition& function)
        : image_{image},
          instructions_{decode_function(image.architecture, image.bytes_at(function.address, function.size),
                                        function.address)},
          fixups_{image.fixups_in(function.address, function.size)},
          routine_{function.address, function.size, function.name, function.is_global} {
        std::erase_if(instructions_,
                      [](const Instruction& one) { return one.kind == Instruction::Kind::padding; });
    }

    Routine run() && {
        routine_.length = instructions_.size();
        for (const Instruction& instruction : instructions_) add(instruction);
        return std::move(routine_);
    }

private:
    void mix(std::uint64_t word) { routine_.shape = fold_hash(routine_.shape, word); }

    const Fixup* take_fixup(const Instruction& instruction) {
        const Fixup* fixup = nullptr;
        for (; !fixups_.empty() && fixups_.front().place < instruction.address + instruction.size;
             fixups_ = fixups_.subspan(1)) {
            fixup = &fixups_.front();
        }
        return fixup;
    }

    void add(const Instruction& instruction) {
        mix(instruction.form);
        routine_.layout = fold_hash(routine_.layout, instruction.address - routine_.address);
        const Fixup* fixup = take_fixup(instruction);
        if (instruction.has_target()) {
            add(fixup != nullptr ? relocated_operand(*fixup, instruction)
                                 : linked_operand(image_, instruction));
        } else if (fixup != nullptr && instruction.kind != Instruction::Kind::page) {
            mix(fixup->place);  // its bytes are not the final ones, so it must match nothing
        }
    }

    void add(const Operand& operand) {
        const Address address = operand.target.is_inside() ? operand.target.address : 0;
        mix(operand.access_size);
        if (address - routine_.address < routine_.size) {
            const auto reached = std::ranges::lower_bound(instructions_, address, {}, &Instruction::address);
            mix(static_cast<std::uint64_t>(reached - instructions_.begin()));
        } else if (operand.access_size != 0 && image_.lies_in(address, Region::Use::constants)) {
            routine_.shape = fold_hash(routine_.shape, image_.bytes_at(address, operand.access_size));
        } else {
            routine_.references.push_back(operand.target);
            mix(~std::uint64_t{0});
        }
    }

    const Image& image_;
    std::vector<Instruction> instructions_;
    std::span<const Fixup> fixups_;  ///< those not yet passed
    Routine routine_;
};

/// Takes functions in the order of their addresses, and passes over aliases and stubs.
void add_routine(Build& build, const Definition& function) {
    const Image& image = build.image;
    const bool has_code = image.lies_in(function.address, Region::Use::code) &&
                          image.bytes_at(function.address, function.size).size() == function.size;
    if (has_code && build.routine_around(function.address) == nullptr)
        build.routines.push_back(RoutineReader{image, function}.run());
}

}  // namespace

const Routine* Build::routine_around(Address address) const {
    return item_around(routines, address);
}

Build decode_stripped(Image image) {
    Build build{std::move(image)};
    for (const AddressRange& range : function_ranges(*build.image.files.front())) {
        add_routine(build, {value(range.begin), range.size()});
    }
    return build;
}

Build decode_reference(Image image) {
    Build build{std::move(image)};
    for (const Definition& definition : build.image.definitions) {
        if (definition.is_function) add_routine(build, definition);
    }
    return build;
}

}  // namespace mpiprof::matching
