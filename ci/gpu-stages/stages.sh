# shellcheck shell=bash disable=SC2154
# Sourced by ci/gpu: the steps of each stage, with the most valuable first.

ptx=$root/cuda/kernels/kernels.ptx

# What the hardware does, as numbers to correct the simulator by.
stage_facts() {
  local client facts part
  local no_program="it does not compile here, and target/contract has none for this CUPTI"
  if client=$(build_with_headers client); then
    for part in tracing sampling; do
      step_s=40 step "client-$part" 0 ok expectations_held "${with_cupti[@]}" "$client" "$ptx" "$part"
    done
  else
    fail client "$no_program"
  fi
  facts=$(build_with_headers facts) || { fail facts "$no_program" && return; }
  for part in launches-alone launches-traced memory-steady memory-graphs sampling buffers start queue timer \
    refusals unprivileged nvml; do
    step_s=60 step "facts-$part" 0 . every_line "${with_cupti[@]}" "$facts" "$ptx" "$part"
  done
}

# What selftest says of the reference profiler, healthy and with planted faults.
stage_verdicts() {
  local run
  scenario main 0 PASS --kernels-per-sec 10000
  scenario pc-sampling 0 "pass gpu.pc-sampling" --pc-sampling on
  scenario planted-oom 1 "fail cost.memory" --plant leak=16KiB --memory-limit 1Gi --duration 60s
  scenario planted-backlog 1 "fail cost.memory" --plant service=40us --kernels-per-sec 50k
  scenario graphs 0 PASS --shape graph --threads 2
  # Whether this CUPTI leaks its device buffers on graphs is the question, so either verdict is an answer.
  scenario pool-of-8 "0 1" gpu.delivered --shape graph --kernels-per-sec 150k --duration 10s --cupti-buffers 8
  scenario planted-gpu-leak 1 "fail cost.gpu-memory" --plant gpu-leak=32KiB
  for run in 2 3 4 5; do scenario "main-$run" 0 PASS --kernels-per-sec 10000; done
  scenario flat-out 0 PASS --kernels-per-sec max
  scenario processes 0 PASS --shape burst --processes 2 --pc-sampling on
  step doctor 0 PASS verdict_and_figures "${with_cupti[@]}" "$binary" doctor --pc-sampling on --out "$results/doctor"
}

# The other commands, profilers and CUPTIs.
stage_others() {
  local library
  step_s=300 step controls 0 "planted faults caught" verdict_and_figures \
    "$binary" controls --out "$results/controls" "${cupti_option[@]}"
  try_nsys
  try_older_cupti
  if library=$(build_library); then
    try_pytorch "$library"
    step inject 0 "delivery not checked" verdict_and_figures \
      "${with_cupti[@]}" "$binary" gpu --out "$results/inject" --inject "$library"
  else
    skip "pytorch and inject" "the injection library does not compile here; see vendor-build.log"
  fi
}

try_nsys() {
  local nsys missing
  if [ -n "$if_simulated" ]; then
    skip nsys "it records no kernels on the simulator"
  elif ! nsys=$(find_nsys); then
    skip nsys "it is not on PATH, in the toolkit or in Nsight Compute"
  elif missing=$(missing_for_nsys "$nsys") && [ -n "$missing" ]; then
    skip nsys "the importer of $nsys lacks $missing; put a copy on LD_LIBRARY_PATH"
  else
    step nsys 0 "pass gpu.delivered" verdict_and_figures \
      "$binary" gpu --out "$results/nsys" --profiler nsys --profiler-path "$nsys" --shape graph
  fi
}

# It may be too old for this GPU or for sampling, which must be exit 3 and never a failure.
try_older_cupti() {
  local older cupti_option
  older=$(find_older_cupti) || { skip older-cupti "the node has no other CUPTI; name one in SELFTEST_OLDER_CUPTI" && return; }
  # shellcheck disable=SC2034
  cupti_option=(--cupti "$older")
  scenario older-cupti "0 3" host.ready --duration 1s
  scenario older-cupti-sampling "0 3" host.ready --duration 1s --pc-sampling on
}

# try_pytorch LIBRARY: a process has one CUPTI subscriber, so the last step shows which of the two loses.
try_pytorch() {
  local job=(python3 "$root/ci/gpu-stages/torch_job.py") injected=("${with_cupti[@]}" "CUDA_INJECTION64_PATH=$1")
  if [ -n "$if_simulated" ]; then
    skip pytorch "CUDA's runtime does not start on the simulator"
  elif ! timeout 60 python3 -c 'import torch; assert torch.cuda.is_available()' >"$results/pytorch.log" 2>&1; then
    skip pytorch "python3 has no PyTorch that sees a GPU; see pytorch.log"
  else
    step workload-torch 0 "pass gpu.delivered" verdict_and_figures \
      "$binary" gpu --out "$results/workload-torch" "${cupti_option[@]}" --workload torch --kernels-per-sec 5000
    step pytorch-alone 0 per_sec every_line "${job[@]}"
    step pytorch-profiler 0 per_sec every_line "${job[@]}" --profile
    step pytorch-library 0 launch_callbacks every_line "${injected[@]}" "${job[@]}"
    step pytorch-both 0 per_sec every_line "${injected[@]}" "${job[@]}" --profile
  fi
}
