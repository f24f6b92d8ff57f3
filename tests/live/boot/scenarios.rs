use super::Pool;
use super::scene::Scene;
use std::time::Duration;
const WORKERS: usize = 5;
const STALL: Duration = Duration::from_secs(30);
pub fn missing_index_is_found_and_fixed(scene: &Scene) {
    let files = scene.record("missing-index", || scene.node.fire(30), || ());
    println!("{} added {}", scene.stack.name, scene.analyze(&files.slow_log).fix());
    scene.analyze(&files.snapshot).fix();
}
pub fn healthy_run_is_healthy(scene: &Scene) {
    scene.node.fire(12);
    scene.record("healthy", || scene.node.fire(30), || ());
}
pub fn transaction_holds_the_lock(scene: &Scene) {
    let node = &scene.node;
    scene.record(
        "transactional",
        || {
            node.fire(6);
            node.ask("place-order");
            node.wait_until("the call", || node.count("calling") == 1)
        },
        || {
            node.ask("answer-calls");
            node.fire(12)
        },
    );
}
pub fn workers_hang(scene: &Scene) {
    let node = &scene.node;
    scene.record(
        "hung-workers",
        || {
            node.ask("schedule InvoiceJob 5");
            node.wait_until("the calls", || node.count("calling") == 1 + WORKERS);
            node.stay_silent(STALL)
        },
        || (),
    );
    node.ask("unschedule InvoiceJob");
    node.ask("answer-calls");
    node.fire(6);
}
pub fn connections_leak(scene: &Scene) {
    let node = &scene.node;
    scene.record(
        "leak",
        || {
            node.ask("schedule ExportJob 1");
            node.stay_silent(STALL)
        },
        || {
            if scene.stack.pool == Pool::Druid {
                node.ask("set-pool removeAbandonedTimeout 20");
                node.wait_until("Druid", || node.log().contains("abandon connection"));
            }
        },
    );
    node.ask("close-leaks");
    node.ask("unschedule ExportJob");
    node.ask("close-leaks");
}
pub fn every_statement_is_classified(scene: &Scene) {
    let node = &scene.node;
    node.ask("use-every-call");
    node.wait_until("the job", || node.count("rolled-up") == 1);
    node.fire(6);
    node.ask("clear");
    std::fs::write(format!("/tmp/boot-whole-{}.log", scene.stack.name), scene.whole_log()).unwrap();
}
