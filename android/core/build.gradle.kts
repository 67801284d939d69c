// The SDK, in plain Kotlin. Apps depend on :library or :desktop, which add a platform and the native library.
plugins {
    alias(libs.plugins.kotlin.jvm)
    `maven-publish`
}

java {
    targetCompatibility = JavaVersion.VERSION_11
    sourceCompatibility = JavaVersion.VERSION_11
    withSourcesJar()
}
kotlin {
    explicitApi()
    coreLibrariesVersion = "2.2.21"
}

dependencies {
    api(libs.coroutines.core)
    testImplementation(project(":desktop"))
    testImplementation(libs.kotlin.test)
}

tasks.processResources { from("../../data/aliases.tsv") { into("dev/junco/store") } }

kotlin.sourceSets.test { kotlin.srcDirs("../testing", "../../examples/kotlin") }

tasks.test {
    // The VM only prints most of what -Xcheck:jni finds, and not through System.out.
    val log = temporaryDir.resolve("vm.log")
    jvmArgs("-Xcheck:jni", "-XX:+UnlockDiagnosticVMOptions", "-XX:+LogVMOutput", "-XX:LogFile=$log")
    doLast {
        val findings = log.readLines().filter { "WARNING" in it }.distinct()
        check(findings.isEmpty()) { "-Xcheck:jni found $findings; see $log" }
    }
}

// For tools/bench_kotlin.py.
tasks.register("writeTestClasspath") {
    val classpath = sourceSets.test.get().runtimeClasspath
    val file = layout.buildDirectory.file("test-classpath.txt")
    inputs.files(classpath)
    doLast { file.get().asFile.writeText(classpath.asPath) }
}

val jazzer = configurations.create("jazzer")
dependencies { jazzer(libs.jazzer) }
tasks.register<JavaExec>("fuzz") {
    classpath = jazzer + sourceSets.test.get().runtimeClasspath
    mainClass = "com.code_intelligence.jazzer.Jazzer"
    maxHeapSize = "512m" // which also bounds the direct buffers that await collection
    workingDir = temporaryDir
    val seconds = providers.environmentVariable("JUNCO_FUZZ_SECONDS").getOrElse("8")
    args("--target_class=dev.junco.WavFuzzer", "--instrumentation_includes=dev.junco.**", "-max_total_time=$seconds")
    args("-rss_limit_mb=0") // libFuzzer's figure starts at the peak of the process that started it
}

publishing.publications.create<MavenPublication>("core") {
    artifactId = "junco-core"
    from(components["java"])
}
