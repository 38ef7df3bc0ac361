fn main() -> std::process::ExitCode {
    podprep::kubectl_podprep()
}
