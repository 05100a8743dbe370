#include "providers/hopper/source.h"

#include <fmt/core.h>

#include "providers/emitter.h"

namespace tilewright::hopper {
namespace {

std::string spell(const OperandTile& tile) {
  return fmt::format(
      "{{.lines = {}, .halves = {}, .k_major = {}, .by_threads = {}, .phases = {}, .sharers = {}, "
      ".instructions = {}}}",
      tile.lines, tile.halves, tile.k_major, tile.by_threads, tile.phases, tile.sharers, tile.instructions);
}

std::string define_plan(const Blueprint& plan) {
  std::string fields;
  const auto add = [&](std::string_view name, const auto& value) {
    fields += fmt::format("    .{} = {},\n", name, value);
  };
  add("persistent", plan.persistent);
  add("pingpong", plan.pingpong);
  add("x", spell(plan.x));
  add("y", spell(plan.y));
  add("input_bytes", plan.input_bytes);
  add("output_bytes", plan.output_bytes);
  add("consumers", plan.consumers);
  add("stages", plan.stages);
  add("depth", plan.depth);
  add("splits", plan.splits);
  add("sliced", plan.sliced);
  add("promotes", plan.promotes);
  add("wide_store", plan.wide_store);
  add("ragged_rows", plan.ragged_rows);
  add("k_leads", plan.k_leads);
  add("n_leads", plan.n_leads);
  add("resident", plan.resident);
  return fmt::format(
      "#define TW_MAPS {}\n#include \"hopper/blueprint.h\"\nconstexpr tilewright::hopper::Blueprint "
      "kPlan = {{\n{}}};\n{}",
      plan.x.phases + plan.y.phases + plan.d_maps(), fields, plan.sliced ? "#define TW_SLICED\n" : "");
}

/// Inline assembly cannot loop over its operands, so the one instruction that a kernel needs is spelled here.
std::string define_instruction(const GemmSpec& gemm, const Blueprint& plan) {
  constexpr int kOtherOperands = 3;
  std::string registers;
  std::string operands;
  for (int index = 0; index < plan.instruction_n() / 2; ++index) {
    registers += fmt::format("{}%{}", index > 0 ? ", " : "", kOtherOperands + index);
    operands += fmt::format("{}\"+f\"(sums[{}])", index > 0 ? ", " : "", index);
  }
  const std::string transposes =
      plan.input_bytes == 2 ? fmt::format(", {}, {}", plan.x.k_major ? 0 : 1, plan.y.k_major ? 0 : 1) : "";
  return fmt::format(
      "#define TW_WGMMA \"wgmma.mma_async.sync.aligned.m64n{}k{}.f32.{}.{}\"\n#define TW_WGMMA_REGISTERS "
      "\"{}\"\n"
      "#define TW_WGMMA_OPERANDS(sums) {}\n#define TW_WGMMA_TRANSPOSES \"{}\"\n",
      plan.instruction_n(), 32 / plan.input_bytes, to_string(plan.swapped() ? gemm.b_type : gemm.a_type),
      to_string(plan.swapped() ? gemm.a_type : gemm.b_type), registers, operands, transposes);
}

std::string define_operands(const GemmSpec& gemm, const Blueprint& plan) {
  std::string list;
  for (int index = 0; const OperandSpec& operand : gemm.operands) {
    if (operand.scalar) {
      list += fmt::format(" SCALAR({})", index++);
      continue;
    }
    const std::vector<std::int64_t>& strides = operand.strides;
    const bool pairs = !plan.swapped() && !plan.n_leads && strides[2] == 1 &&
                       (strides[0] | strides[1] | gemm.n) % 2 == 0 &&
                       gemm.terms.align >= 2 * size_of(operand.dtype);
    list += fmt::format(" ARRAY({}, {}, {}, {}, {}, {}, {})", index++, type_constant(operand.dtype),
                        strides[0], strides[1], strides[2], pairs, operand.guard.value_or(-1));
  }
  return fmt::format("#define TW_OUTPUT_TYPE {}\n#define TW_OPERANDS(SCALAR, ARRAY){}\n",
                     type_constant(gemm.out), list);
}

}  // namespace

std::string_view kernel_file(bool persistent) {
  return persistent ? "hopper/persistent.cuh" : "hopper/skinny.cuh";
}

std::string kernel_source(const Spec& spec, const Blueprint& plan) {
  return fmt::format("{}{}{}{}#include \"{}\"\n", define_plan(plan), define_instruction(*spec.gemm(), plan),
                     define_operands(*spec.gemm(), plan), emit_expression(spec),
                     kernel_file(plan.persistent));
}

}  // namespace tilewright::hopper
