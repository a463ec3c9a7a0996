#include <gtest/gtest.h>

#include <csignal>

#include "resolver/analysis/crashes/failures.hpp"
#include "resolver/import/loads/libraries.hpp"

namespace mpiprof {
namespace {

CrashFacts illegal(const char* architecture, std::initializer_list<unsigned> bytes) {
    CrashFacts crash{
        .number = SIGILL, .signal_code = ILL_ILLOPC, .fault_address = 0x1000, .architecture = architecture};
    for (const unsigned byte : bytes) crash.instruction.push_back(static_cast<std::byte>(byte));
    return crash;
}

CrashFacts illegal_on_aarch64(std::uint32_t word) {
    return illegal("aarch64", {word & 0xff, word >> 8 & 0xff, word >> 16 & 0xff, word >> 24});
}

bool mentions(const std::string& text, const char* part) {
    return text.find(part) != std::string::npos;
}

TEST(Diagnosis, TimerFrequencyThatKillsOpenMpi) {
    const Diagnosis diagnosis = diagnose(illegal_on_aarch64(0xd53be000));
    EXPECT_EQ(diagnosis.instruction, "mrs x0, cntfrq_el0");
    EXPECT_EQ(diagnosis.cause,
              "the instruction reads the system register CNTFRQ_EL0, which this kernel forbids");
    EXPECT_TRUE(mentions(diagnosis.remedy, "libopen-pal"));
}

TEST(Diagnosis, OtherSystemRegisters) {
    EXPECT_TRUE(
        mentions(diagnose(illegal_on_aarch64(0xd53b9d00)).remedy, "perf_user_access"));   // pmccntr_el0
    EXPECT_TRUE(mentions(diagnose(illegal_on_aarch64(0xd5380000)).remedy, "getauxval"));  // midr_el1
    EXPECT_TRUE(
        mentions(diagnose(illegal_on_aarch64(0xd5181000)).cause, "writes the system register SCTLR_EL1"));
}

TEST(Diagnosis, Aarch64ExtensionsByEncoding) {
    const std::pair<std::uint32_t, const char*> cases[] = {
        {0x25d8e3e0, "SVE"},          // ptrue p0.d
        {0xb8200041, "LSE atomics"},  // ldadd w0, w1, [x2]
        {0xc8e0fc41, "LSE atomics"},  // casal x0, x1, [x2]
        {0x48207c82, "LSE atomics"},  // casp x0, x1, x2, x3, [x4]
        {0xf8bfc020, "RCpc"},         // ldapr x0, [x1]
        {0x4e829420, "DotProd"},      // sdot v0.4s, v1.16b, v2.16b
        {0x6fa2e020, "DotProd"},      // udot v0.4s, v1.16b, v2.4b[1]
        {0x9ac25c20, "CRC32"},        // crc32cx w0, w1, x2
        {0x4e284820, "AES"},          // aese v0.16b, v1.16b
        {0x6ec2cc20, "FCMA"},         // fcmla v0.2d, v1.2d, v2.2d, #90
        {0x1ee22820, "FP16"},         // fadd h0, h1, h2
        {0x80812000, "SME"},          // fmopa za0.s, p0/m, p1/m, z0.s, z1.s
        {0x8b020020, ""},             // add x0, x1, x2
        {0xf8626820, ""},             // ldr x0, [x1, x2]
    };
    for (const auto& [word, name] : cases)
        EXPECT_EQ(diagnose(illegal_on_aarch64(word)).extension, name) << word;
}

TEST(Diagnosis, AnExtensionThatTheCpuHasIsNotSaidToLack) {
    CrashFacts crash = illegal("x86_64", {0x62, 0xf1, 0xf5, 0x48, 0x58, 0xd0});  // vaddpd zmm2, zmm1, zmm0
    EXPECT_TRUE(mentions(diagnose(crash).cause, "AVX-512, which this CPU lacks"));
    crash.cpu[cpuid_7_ebx] = 1 << 16;
    EXPECT_TRUE(mentions(diagnose(crash).cause, "AVX-512, which this CPU has"));
}

TEST(Diagnosis, ASignalFromOutsideBlamesNoInstruction) {
    const Diagnosis diagnosis = diagnose({.number = SIGSEGV, .sender = 7, .pid = 8});
    EXPECT_TRUE(mentions(diagnosis.cause, "another process"));
    EXPECT_EQ(diagnosis.instruction, "");
}

JobFailures failures_among(Profile& profile, const std::vector<Rank>& ranks) {
    for (Rank rank : ranks) {
        rank.number = static_cast<RankNumber>(profile.ranks.size());
        profile.ranks.add(rank);
    }
    return find_failures(profile);
}

TEST(Failures, AKilledRankIsNoFailureWhateverItsClockSays) {
    Profile profile;
    const JobFailures job = failures_among(profile, {{.signal = SIGKILL, .ended_ns = 1},
                                                     {.exit_code = 2, .ended_ns = 5},
                                                     {.exit_code = 1, .stop_signal = SIGTERM},
                                                     {.exit_code = 0},
                                                     {}});
    ASSERT_EQ(job.failures.size(), 1U);
    EXPECT_EQ(job.failures[0].group.ranks, Ranks{1});
    EXPECT_EQ(job.stopped.ranks, (Ranks{2, 0}));
    EXPECT_EQ(job.silent.ranks, Ranks{4});
}

TEST(Failures, ARunningJobHasNone) {
    Profile profile;
    const JobFailures job = failures_among(profile, {{}, {.exit_code = 0}});
    EXPECT_TRUE(job.failures.empty() && job.stopped.ranks.empty() && job.silent.ranks.empty());
}

}  // namespace
}  // namespace mpiprof
