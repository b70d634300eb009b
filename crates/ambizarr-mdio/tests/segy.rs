//! Importing and exporting SEG-Y, where the Rust interface differs from the command's.

use std::path::PathBuf;
use std::sync::mpsc;

use ambizarr::{Listener, Problem, Progress, Store};
use ambizarr_mdio::segy::{Export, Import, scan};
use ambizarr_mdio::{Dataset, Selector};

/// A file of one inline.
fn line(inline: u32) -> PathBuf {
    format!("{}/../../tests/promises/0.2.0/inline{inline}.sgy", env!("CARGO_MANIFEST_DIR")).into()
}

#[test]
fn an_export_of_a_selection_holds_only_the_selection() {
    let dataset = Import::new([18, 19, 20].map(line)).run(&Store::memory()).unwrap().dataset;
    let folder = tempfile::tempdir().unwrap();
    let (middle, path) = (
        dataset.sel("inline", &Selector::Values(vec![19.0])).unwrap(),
        folder.path().join("19.sgy"),
    );
    let traces = Export::default().run(&middle, &path).unwrap();
    assert_eq!(traces, scan(line(19)).unwrap().traces);
    assert_eq!(std::fs::read(&path).unwrap(), std::fs::read(line(19)).unwrap());
    let inlines = &scan(&path).unwrap().dimensions[0];
    assert_eq!((inlines.name, inlines.first, inlines.last), ("inline", 19, 19));
}

#[test]
fn a_running_import_keeps_its_record_through_a_repair_and_a_second_import_of_its_file() {
    let store = Store::memory();
    Import::new([19, 20].map(line)).run(&store).unwrap();
    let (shared, (sender, seen)) = (store.clone(), mpsc::channel());
    // The import stands still while it reports its progress.
    let meddle = move |_: &Progress| {
        let repair = || {
            let findings = Dataset::open(&shared).unwrap().verify(true).unwrap();
            Vec::from_iter(findings.iter().map(|found| (found.problem, found.repaired)))
        };
        let elsewhere = || {
            let before = repair();
            Import::new([line(18)]).add(true).run(&shared).unwrap();
            [before, repair()]
        };
        sender.send(std::thread::scope(|scope| scope.spawn(elsewhere).join().unwrap())).unwrap();
    };
    let import = || Import::new([line(18)]).add(true).run(&store);
    let report = Listener::default().on_progress(meddle).during(import).unwrap();
    assert_eq!(seen.try_recv().unwrap(), [[(Problem::UnderWay, false)]; 2]);
    assert!(report.dataset.verify(false).unwrap().is_empty());
}
