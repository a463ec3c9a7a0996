#include "wrappers/container/container_line.hpp"

#include <gtest/gtest.h>

#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

std::vector<std::string> words_of(std::string_view line) {
    const std::vector<std::string_view> pieces = split(line, ' ');
    return {pieces.begin(), pieces.end()};
}

bool is_closed(std::string_view line, const Environment& environment = {}) {
    return find_obstacle(read_container_line(words_of(line)).value_or(ContainerLine{}), environment)
        .has_value();
}

TEST(ContainerLine, FindsTheProgramBehindOptionsAndTheirValues) {
    for (const char* line :
         {"apptainer exec i.sif a.out -w", "/opt/singularity -q -c site.conf exec --nv i.sif a.out",
          "apptainer exec -B /a --bind=/b --env A=1 -eB /c -B/d i.sif a.out",
          "apptainer exec -- i.sif a.out"}) {
        EXPECT_EQ(program_behind(words_of(line)), "a.out") << line;
    }
}

TEST(ContainerLine, NamesTheImageWhereThatChoosesTheProgram) {
    EXPECT_EQ(program_behind(words_of("apptainer run folder/ input")), "folder");
}

TEST(ContainerLine, LeavesOtherCommandsAlone) {
    EXPECT_EQ(program_behind(words_of("solver exec i.sif a.out")), "solver");
    for (const char* line : {"apptainer", "apptainer exec", "apptainer exec --bind", "apptainer pull x"})
        EXPECT_EQ(program_behind(words_of(line)), "apptainer") << line;
}

TEST(ContainerLine, KnowsWhatKeepsMpiprofOut) {
    EXPECT_TRUE(is_closed("apptainer exec -ew image a.out"));
    EXPECT_TRUE(is_closed("apptainer exec instance://one a.out"));
    EXPECT_FALSE(is_closed("apptainer exec --writable-tmpfs -B/own image a.out -w"));

    Environment environment;
    environment.set("SINGULARITY_WRITABLE", "1");
    EXPECT_TRUE(is_closed("apptainer exec image a.out", environment));
}

}  // namespace
}  // namespace mpiprof
