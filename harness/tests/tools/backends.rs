//! Real samplers, and the real backends that they send to. Each server runs in a private network namespace.

use std::path::{Path, PathBuf};

use crate::common::{BINARY, Run, describe, isolated, repository, run, scratch};
use crate::toolbox::{Missing, in_private, privileges, tool};

const PARCA_CONFIG: &str = "object_storage: {bucket: {type: FILESYSTEM, config: {directory: ./data}}}";
const START_PARCA: &str = r#"echo "$PARCA_CONFIG" >parca.yaml
    "$SERVER" --http-address 127.0.0.1:7070 --debuginfod-upstream-servers="" >server.log 2>&1 &
    server=$!
    trap 'kill -9 $server' EXIT"#;

const START_CLICKHOUSE: &str = r#"echo '<yandex><logger><console>1</console></logger><listen_host>127.0.0.1</listen_host>
      <http_port>7070</http_port><path>./data/</path><mark_cache_size>1000000</mark_cache_size><users_config>users.xml</users_config></yandex>' >config.xml
    user() { echo "<$1><password>$2</password><networks><ip>127.0.0.1</ip></networks><profile>$1</profile><quota>default</quota></$1>"; }
    echo "<yandex><profiles><default/><reader><readonly>1</readonly></reader></profiles><quotas><default/></quotas>
      <users>$(user default; user reader sesame)</users></yandex>" >users.xml
    LD_LIBRARY_PATH=$(find "$SERVER" -name '*.so*' -printf '%h\n' | sort -u | paste -sd:) \
      "$SERVER/usr/sbin/clickhouse-server" --config-file=config.xml >server.log 2>&1 &
    server=$!
    trap 'kill -9 $server' EXIT"#;

/// `post` sends its argument to the server, once that is there.
const POST: &str = r#"post() { python3 -c '
import sys, time, urllib.error, urllib.request
for _ in range(300):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open("http://127.0.0.1:7070/", sys.argv[1].encode() or None)
        sys.exit()
    except urllib.error.HTTPError as error:
        sys.exit(error.read() if sys.argv[1] else None)
    except OSError:
        time.sleep(0.1)
sys.exit(open("server.log").read())' "$1"; }"#;

const COLUMNS: &str =
    "timestamp DateTime, host String, pod_name String, event_kind Enum8('on_cpu' = 1, 'cuda' = 2)";

pub fn tests() -> Vec<libtest_mimic::Trial> {
    use crate::backends;
    tests![
        backends::from_a_real_sampler_to_the_real_parca(),
        backends::the_opentelemetry_agent_and_parca_in_a_guest(),
        backends::the_sql_on_the_real_clickhouse(),
    ]
}

fn from_variable(name: &str) -> Result<PathBuf, Missing> {
    std::env::var_os(name).map(PathBuf::from).ok_or(Missing::Optional(format!("{name} is not set")))
}

/// Starts a server, and then runs each of these lines, in which `check` is selftest with the sender for its profiler.
fn reports<const N: usize>(
    server: &Path,
    start: &str,
    sends_to: &str,
    lines: [&str; N],
) -> Result<[Run; N], Missing> {
    privileges()?;
    let folder = scratch();
    let sender = repository("harness/tests/backends/sender.py");
    let sender = ["python3", "-B", sender.to_str().unwrap(), sends_to, "http://127.0.0.1:7070"];
    let command = [&sender[..], &["${pid}", "${rate}", "${out}", BINARY, "reference-sampler"]].concat();
    describe(folder.path(), &command, "samples_per_sec = 199");
    let kind = if sends_to == "parca" { "parca" } else { "zymtrace" };
    let mut script = format!(
        r#"{start}
        {POST}
        post ''
        check() {{ what=$1; shift; "$BINARY" $what --json --profiler agent.toml --flush-within 300ms --backend {kind}=http://127.0.0.1:7070 "$@"; }}
        set +e
        "#
    );
    for (index, line) in lines.iter().enumerate() {
        script += &format!("({line}) >{index}.json; echo $? >{index}.status\n");
    }
    let mut command = in_private(&script)?;
    command
        .env("SERVER", server)
        .env("BINARY", BINARY)
        .env("PARCA_CONFIG", PARCA_CONFIG)
        .env("COLUMNS_", COLUMNS);
    let stderr = run(command.current_dir(folder.path())).exits(0).stderr;
    let read = |name: String| std::fs::read_to_string(folder.path().join(name)).unwrap();
    Ok(std::array::from_fn(|index| Run {
        exit: read(format!("{index}.status")).trim().parse().ok(),
        stdout: read(format!("{index}.json")),
        stderr: stderr.clone(),
    }))
}

/// A job whose name would end a string in a query, were it not escaped.
const AWKWARD_JOB: &str = r#"name="./a'\"\\},b"; cp /bin/sh "$name"
    check run -- "$name" -c 'i=0; while [ $i -lt 600000 ]; do i=$((i + 1)); done'"#;

pub fn from_a_real_sampler_to_the_real_parca() -> Result<(), Missing> {
    let [other_node, healthy, part, other_run, job] = reports(
        &from_variable("SELFTEST_PARCA")?,
        START_PARCA,
        "parca",
        [
            "SENDS=0 NODE=another check cpu --duration 300ms",
            "check cpu --duration 1s",
            "SENDS=0.5 check cpu --duration 1s",
            "SENDS=0 check cpu --duration 300ms",
            AWKWARD_JOB,
        ],
    )?;
    other_node.exits(1).has("cpu.delivered", "fail backend.no-node");
    assert!(healthy.exits(0).has("cpu.delivered", "pass").metric("stacks_correct_share") > 0.9);
    part.exits(1).has("cpu.delivered", "fail data.lost");
    other_run.exits(1).has("cpu.delivered", "fail backend.no-run");
    job.exits(0).has("command.covered", "pass");
    Ok(())
}

pub fn the_opentelemetry_agent_and_parca_in_a_guest() -> Result<(), Missing> {
    let agent = from_variable("SELFTEST_OTEL_AGENT")?;
    let parca = from_variable("SELFTEST_PARCA")?;
    let name = |file: &Path| file.file_name().unwrap().to_str().unwrap().to_owned();
    let script = format!(
        r#"export PARCA_CONFIG='{PARCA_CONFIG}' SERVER={}
        {START_PARCA}
        until wget -qO- http://127.0.0.1:7070/api/profiles/types >/dev/null 2>&1; do sleep 1; done
        {} -collection-agent 127.0.0.1:7070 -disable-tls -reporter-interval 2s -monitor-interval 1s >&2 &
        until wget -qO- http://127.0.0.1:7070/api/profiles/types | grep -q samples; do sleep 1; done
        selftest cpu --json --profiler otel --agent-pid $! --backend parca=http://127.0.0.1:7070"#,
        name(&parca),
        name(&agent)
    );
    let mut command = isolated(repository("ci/vm"));
    command
        .args(["--file", BINARY, "--file"])
        .arg(agent)
        .arg("--file")
        .arg(parca)
        .args(["--", "sh", "-c", &script]);
    run(&mut command).exits(0).has("cpu.attached", "pass").has("cpu.delivered", "pass");
    Ok(())
}

pub fn the_sql_on_the_real_clickhouse() -> Result<(), Missing> {
    let [no_table, no_name, other_node, healthy, part, other_run, refused, job] = reports(
        &tool("clickhouse")?,
        START_CLICKHOUSE,
        "clickhouse",
        [
            "check cpu --duration 100ms",
            r#"post 'CREATE DATABASE zymtrace_profiling'
            post "CREATE TABLE zymtrace_profiling.events ($COLUMNS_) ENGINE = MergeTree() ORDER BY timestamp"
            check cpu --duration 100ms"#,
            "post 'ALTER TABLE zymtrace_profiling.events ADD COLUMN comm Nullable(String), ADD COLUMN count UInt32'
            SENDS=0 NODE=another check cpu --duration 100ms",
            "SELFTEST_BACKEND_USER=reader SELFTEST_BACKEND_PASSWORD=sesame check cpu --duration 1s",
            "SENDS=0.5 check cpu --duration 500ms",
            "SENDS=0 check cpu --duration 100ms",
            "SELFTEST_BACKEND_USER=reader SELFTEST_BACKEND_PASSWORD=wrong check cpu --duration 100ms",
            AWKWARD_JOB,
        ],
    )?;
    no_table.exits(3).has("cpu.delivered", "inconclusive backend.unknown-layout");
    assert!(no_name.exits(3).observed("cpu.delivered").contains("its columns are timestamp, host"));
    other_node.exits(1).has("cpu.delivered", "fail backend.no-node");
    healthy.exits(0).has("cpu.delivered", "pass").has("cpu.unwound", "pass");
    part.exits(1).has("cpu.delivered", "fail data.lost");
    other_run.exits(1).has("cpu.delivered", "fail backend.no-run");
    refused.exits(3).has("cpu.delivered", "inconclusive backend.refused");
    job.exits(0).has("command.covered", "pass");
    Ok(())
}
