"""The flags of rocprof-sys-run and rocprof-sys-sample, each of which only sets variables."""

from .build import since
from .options import ANY, Flag, Given, Refused, parse
from .settings import ADVANCED, COMMON, SMI, truth

# Flags that pass their values on, in order. A flag without a value means true.
DIRECT = [
    (Flag("monochrome"), "MONOCHROME"),
    (Flag("debug"), "DEBUG"),
    (Flag("v verbose", 1), "VERBOSE"),
    (Flag("c config", 1), "CONFIG_FILE"),
    (Flag("o output", 1, 2), "OUTPUT_PATH OUTPUT_PREFIX"),
    (Flag("T trace"), "TRACE"),
    (Flag("P profile", conflicts="flat-profile"), "PROFILE"),
    (Flag("F flat-profile"), "FLAT_PROFILE"),
    (Flag("w wait", 1), "SAMPLING_DELAY"),
    (Flag("sampling-wait", 1), "SAMPLING_DELAY"),
    (Flag("process-freq", 1), "PROCESS_SAMPLING_FREQ"),
    (Flag("trace-file", 1), "PERFETTO_FILE"),
    (Flag("trace-buffer-size", 1), "PERFETTO_BUFFER_SIZE_KB"),
    (Flag("trace-fill-policy", 1, choices="discard ring_buffer"), "PERFETTO_FILL_POLICY"),
]
BACKENDS = {
    "kokkosp": "USE_KOKKOSP",
    "mpip": "USE_MPIP",
    "ompt": "USE_OMPT",
    "rcclp": "USE_RCCLP",
    "rocm": "USE_ROCM",
    "amd-smi" if since(1, 1) else "rocm-smi": SMI,
}


def spelled(tool: str, short: str, old: str, new: str) -> str:
    """In 1.7 sample took over the spellings of run, and kept its own."""
    names = [new] if tool == "run" else [old, new] if since(1, 7) else [old]
    return " ".join([short, *names])


def direct_flags(tool: str) -> list[tuple[Flag, str]]:
    flags = [*DIRECT, (Flag(spelled(tool, "f", "freq", "sampling-freq"), 1), "SAMPLING_FREQ")]
    if tool == "run" or since(1, 7):
        taken = {name for _, names in flags for name in names.split()}
        taken |= {"USE_SAMPLING", "USE_THREAD_SAMPLING", "SAMPLING_CPUTIME", "SAMPLING_REALTIME"}
        taken |= set() if since(1, 6) else {"ROCM_DOMAINS"}
        for name, default in (COMMON | ADVANCED).items():
            if name not in taken:
                counts = (0, 1) if isinstance(default, bool) else (1, ANY)
                flags.append((Flag(name.lower().replace("_", "-"), *counts), name))
    return flags


def other_flags(tool: str) -> list[Flag]:
    flags = [
        Flag("H host"),
        Flag("D device"),
        Flag("I include", 1, ANY, " ".join(["all", *BACKENDS])),
        Flag("E exclude", 1, ANY, " ".join(["all", *BACKENDS])),
        Flag("profile-format", 1, 3, "text json console"),
        Flag(spelled(tool, "", "cputime", "sample-cputime"), 0, 2),
        Flag(spelled(tool, "", "realtime", "sample-realtime"), 0, 2),
    ]
    if tool == "run":
        flags.append(Flag("S sample", 0, 2, "cputime realtime"))
    if since(1, 7):
        flags.append(Flag("output-format", 1, ANY, conflicts="trace profile flat-profile profile-format"))
    return flags


def switched_on(given: Given, name: str) -> bool:
    return name in given and all(map(truth, given[name]))


def timer_variables(tool: str, given: Given) -> dict[str, str | bool]:
    variables: dict[str, str | bool] = {}
    if "sample" in given:
        variables["USE_SAMPLING"] = True
    for timer in ("cputime", "realtime"):
        name = f"SAMPLING_{timer.upper()}"
        if given.get("sample"):
            variables[name] = timer in given["sample"]
        values = given.get(timer, given.get(f"sample-{timer}"))
        if values is not None:
            variables[name] = True
            variables.update(zip([f"{name}_FREQ", f"{name}_DELAY"], values))
    if tool == "sample" and "SAMPLING_REALTIME" in variables:
        variables.setdefault("SAMPLING_CPUTIME", False)
    return variables


def backend_variables(given: Given) -> dict[str, bool]:
    variables = {}
    host, device = switched_on(given, "host"), switched_on(given, "device")
    if "host" in given or device:
        variables["CPU_FREQ_ENABLED"] = host
    if "device" in given or host:
        variables[SMI] = device
    if variables:
        variables["USE_PROCESS_SAMPLING"] = host or device
    for flag in ("include", "exclude"):
        chosen = given.get(flag, [])
        variables |= {name: flag == "include" for key, name in BACKENDS.items() if key in chosen or "all" in chosen}
    return variables


def format_variables(given: Given) -> dict[str, bool]:
    variables = {}
    if "flat-profile" in given:
        variables["PROFILE"] = switched_on(given, "flat-profile")
    if formats := given.get("profile-format"):
        if "profile" not in given and "flat-profile" not in given:
            raise Refused("--profile-format requires one of the options: --flat-profile, --profile")
        variables = {"PROFILE": True, "JSON_OUTPUT": "json" in formats, "TEXT_OUTPUT": "text" in formats}
    if "output-format" in given:
        formats = ",".join(given["output-format"]).split(",")
        Flag("output-format", 1, ANY, "proto rocpd json text txt").check({"output-format": formats})
        json, text = "json" in formats, "text" in formats or "txt" in formats
        variables = {"TRACE": "proto" in formats, "USE_ROCPD": "rocpd" in formats, "PROFILE": json or text}
        variables |= {"JSON_OUTPUT": json, "TEXT_OUTPUT": text}
    return variables


def variables_of(tool: str, arguments: list[str]) -> dict[str, str]:
    """What the command line sets, without the prefix."""
    direct = direct_flags(tool)
    given = parse(tool, [flag for flag, _ in direct] + other_flags(tool), arguments)
    variables: dict[str, str | bool] = {"USE_SAMPLING": True} if tool == "sample" else {}
    for flag, names in direct:
        values = given.get(flag.names[-1])
        if values is not None:
            variables.update(zip(names.split(), [" ".join(values)] if flag.most == ANY else values or ["true"]))
    for more in (timer_variables(tool, given), backend_variables(given), format_variables(given)):
        variables.update(more)
    return {name: str(value).lower() if isinstance(value, bool) else value for name, value in variables.items()}
