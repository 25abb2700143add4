//! `--backend`, against a stand-in on loopback. The tests that need tools have the real Parca and ClickHouse.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::common::{
    Background, Run, as_user, cpu, describe, repository, run, scratch, script_agent, simulated,
    spooling_library,
};
use crate::stored::selftest;

/// The stand-in gives each sample 5 ms, so this is a whole second of CPU time.
const WHOLE: &str = "chain 120 60 20 >>spool";

struct Server {
    folder: TempDir,
    port: String,
    _process: Background,
}

impl Server {
    fn start(settings: &[&str]) -> Self {
        Self::start_in(scratch(), settings)
    }

    fn start_in(folder: TempDir, settings: &[&str]) -> Self {
        let mut command = Command::new("python3");
        command.arg("-B").arg(repository("harness/tests/backends/server.py")).args(settings);
        let mut process =
            command.current_dir(folder.path()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { folder, port, _process: Background(process) }
    }

    /// `backend` has `PORT` for its port.
    fn cpu(&self, on_stop: &str, backend: &str) -> Command {
        let words = script_agent(on_stop);
        let rest = "ready_within = \"10ms\"\nsamples_per_sec = 200";
        let description = describe(self.folder.path(), &words.each_ref().map(String::as_str), rest);
        let mut command = as_user(self.folder.path(), "cpu");
        command.args(["--json", "--duration", "1s", "--flush-within", "300ms", "--out", "out", "--profiler"]);
        command.arg(description).args(["--backend", &backend.replace("PORT", &self.port)]);
        command
    }

    fn asked(&self, on_stop: &str, kind: &str) -> Run {
        run(&mut self.cpu(on_stop, &format!("{kind}=http://127.0.0.1:PORT")))
    }

    fn requests(&self) -> usize {
        fs::read_to_string(self.folder.path().join("requests")).unwrap_or_default().lines().count()
    }
}

#[test]
fn time_on_a_cpu_is_held_to_the_promised_rate() {
    for kind in ["parca", "pyroscope"] {
        let server = Server::start(&[]);
        let passed = server.asked(WHOLE, kind).exits(0).has("cpu.delivered", "pass");
        assert_eq!(passed.metric("samples_delivered"), 200.0);
        assert!(passed.json()["profiler"]["backend"].as_str().unwrap().starts_with(kind));
        assert_eq!(selftest(server.folder.path(), "replay --json out").exits(0).json(), passed.json());
    }
}

#[test]
fn a_part_another_run_and_another_node_are_told_apart() {
    let server = Server::start(&[]);
    server.asked("chain 30 15 5 >>spool", "pyroscope").exits(1).has("cpu.delivered", "fail data.lost");
    server.asked(":", "pyroscope").exits(1).has("cpu.delivered", "fail backend.no-run");
    Server::start(&["node=another"])
        .asked(":", "parca")
        .exits(1)
        .has("cpu.delivered", "fail backend.no-node");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_backend_that_keeps_only_the_kernels_time_proves_no_delivery_and_one_without_them_fails() {
    let server = Server::start(&[]);
    let mut command = simulated("--kernels-per-sec 500 --max-overhead 1ms --flush-within 1s --inject");
    command
        .arg(spooling_library(server.folder.path()))
        .arg(format!("--backend=parca=http://127.0.0.1:{}", server.port));
    let passed = run(&mut command).exits(0).has("gpu.delivered", "skip check.not-observable");
    assert!(passed.json()["unproven"].as_array().unwrap().contains(&"gpu.delivered".into()));
    // The stand-in reads all of its spool for each request.
    let forget = || fs::remove_file(server.folder.path().join("spool")).unwrap();
    forget();
    run(command.args(["--require", "gpu.delivered"]))
        .exits(3)
        .has("gpu.delivered", "skip check.not-observable");
    forget();
    run(command.env("KEEPS", "0")).exits(1).has("gpu.delivered", "fail backend.no-run");
}

#[test]
fn credentials_and_the_tenant_are_sent_and_are_in_no_output() {
    // This is "me:pw/7" in Base64.
    let server = Server::start(&["authorization=Basic bWU6cHcvNw==", "tenant=blue"]);
    let backend = "pyroscope=http://127.0.0.1:PORT?tenant=blue";
    let login = [("SELFTEST_BACKEND_USER", "me"), ("SELFTEST_BACKEND_PASSWORD", "pw/7\n")];
    run(server.cpu(WHOLE, backend).envs(login)).exits(0);

    for (variable, secret, shown) in
        [("SELFTEST_BACKEND_TOKEN", "t0k", "t0k"), (login[1].0, "pw/8", "OnB3Lzg")]
    {
        let before = server.requests();
        let refused = run(server.cpu(WHOLE, backend).env(variable, secret).arg("-v")).exits(3);
        let refused = refused.has("cpu.delivered", "inconclusive backend.refused");
        assert!(refused.observed("cpu.delivered").contains("you sent ***"));
        assert_eq!(server.requests(), before + 1);
        let mut everything = refused.stdout + &refused.stderr;
        for file in fs::read_dir(server.folder.path().join("out")).unwrap() {
            everything += &fs::read_to_string(file.unwrap().path()).unwrap();
        }
        assert!(!everything.contains(secret) && !everything.contains(shown));
    }
}

#[test]
fn neither_a_redirect_nor_a_proxy_takes_us_to_another_address() {
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", other.local_addr().unwrap());
    let server = Server::start(&["status=307", &format!("location={address}/login?signature=abc")]);
    let mut command = server.cpu(WHOLE, "parca=http://127.0.0.1:PORT");
    let run = run(command
        .envs([("ALL_PROXY", &address), ("http_proxy", &address)])
        .env_remove("NO_PROXY")
        .env_remove("no_proxy"));
    let observed =
        run.exits(3).has("cpu.delivered", "inconclusive backend.query-failed").observed("cpu.delivered");
    assert!(observed.contains(&format!("{address}/login,")), "{observed}");
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err());
}

#[test]
fn a_backend_that_does_not_answer_fails_nothing() {
    let busy = Server::start(&["status=429"]);
    busy.asked(WHOLE, "parca").exits(3).has("cpu.delivered", "inconclusive backend.query-failed");
    assert_eq!(busy.requests(), 1, "it asked to be left alone for ten minutes");
    for kind in ["parca", "pyroscope", "zymtrace"] {
        let web_page = Server::start(&["status=200"]);
        web_page.asked(WHOLE, kind).exits(3).has("cpu.delivered", "inconclusive backend.query-failed");
    }
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    run(&mut busy.cpu(WHOLE, &format!("parca=http://{closed}")))
        .exits(3)
        .has("cpu.delivered", "inconclusive backend.unreachable");
}

#[test]
fn a_certificate_must_be_trusted() {
    let folder = scratch();
    let mut openssl = Command::new("openssl");
    openssl.args(
        "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN=test".split(' '),
    );
    openssl.args(["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]);
    run(openssl.current_dir(folder.path())).exits(0);
    let server = Server::start_in(folder, &["tls=on"]);
    let mut command = server.cpu(WHOLE, "pyroscope=https://127.0.0.1:PORT");
    let distrusted = run(&mut command).exits(3).has("cpu.delivered", "inconclusive backend.unreachable");
    assert!(distrusted.observed("cpu.delivered").contains("certificate"));
    run(command.env("SSL_CERT_FILE", "certificate.pem")).exits(0).has("cpu.delivered", "pass");
}

#[test]
fn a_bad_backend_is_bad_usage_and_is_not_repeated() {
    let refused = run(&mut cpu("--profiler parca --backend parca=http://me:hunter2@parca")).exits(2);
    assert!(refused.stderr.contains("SELFTEST_BACKEND_USER") && !refused.stderr.contains("hunter2"));
    for profiler in ["reference", "nsys"] {
        let refused =
            run(&mut cpu(&format!("--profiler {profiler} --backend parca=http://127.0.0.1:1"))).exits(2);
        assert!(refused.stderr.contains("keeps its output on this node"), "{}", refused.stderr);
    }
}

#[test]
fn a_policy_gives_its_backend_to_the_profilers_that_send_to_one() {
    let folder = scratch();
    let policy = folder.path().join("policy.toml");
    fs::write(
        &policy,
        "profilers = ['reference', 'perf', 'zymtrace']\nbackend = 'zymtrace=http://127.0.0.1:1'",
    )
    .unwrap();
    let plan = selftest(folder.path(), "qualify --plan --json --policy policy.toml").exits(0).json();
    let asks = |step: &&serde_json::Value| {
        step["starts"].to_string().contains("requests to zymtrace at http://127.0.0.1:1")
    };
    let asking: Vec<_> = plan["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter(asks)
        .map(|step| step["scenario"].to_string())
        .collect();
    assert!(asking.len() == 2 && asking.iter().all(|scenario| scenario.contains("zymtrace")), "{asking:?}");
    let alone = selftest(folder.path(), "qualify --plan --backend parca=http://127.0.0.1:1").exits(2);
    assert!(alone.stderr.contains("none of the profilers sends to one"));
}
