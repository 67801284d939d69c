// An add-on with no code: Google's LiteRT-LM library for arm64, which runs .litertlm models.
// -Plitertlm takes it from Google's Python package, and -Plitertlm=FILE packs a build of your own.

import java.io.ByteArrayOutputStream

plugins {
    alias(libs.plugins.android.library)
    `maven-publish`
}

android {
    namespace = "dev.junco.litertlm"
    compileSdk = 36
    defaultConfig {
        minSdk = 29
        aarMetadata.minCompileSdk = 34
    }
    packaging.jniLibs.keepDebugSymbols += "**/liblitert-lm.so" // as Google made it
    publishing.singleVariant("release")
}

kotlin { coreLibrariesVersion = "2.2.21" }

dependencies { api(project(":library")) }

abstract class FetchLiteRtLm : DefaultTask() {
    @get:Inject abstract val processes: ExecOperations

    @get:Input abstract val given: Property<String>

    @get:Input abstract val command: ListProperty<String>

    @get:OutputDirectory abstract val libraries: DirectoryProperty

    private fun fetch(): String {
        val folder = ByteArrayOutputStream()
        processes.exec { commandLine(command.get()).standardOutput = folder }
        return "${folder.toString().trim()}/litert_lm/liblitert-lm.so"
    }

    @TaskAction
    fun copy() {
        val library = File(given.get().ifEmpty(::fetch))
        library.copyTo(libraries.file("arm64-v8a/liblitert-lm.so").get().asFile, overwrite = true)
    }
}

val fetchLiteRtLm = tasks.register<FetchLiteRtLm>("fetchLiteRtLm") {
    val checkout = rootDir.parentFile
    val python = providers.environmentVariable("JUNCO_PYTHON").getOrElse("python3")
    given = providers.gradleProperty("litertlm").get().let { if (it.isEmpty()) it else checkout.resolve(it).path }
    command = listOf(python, checkout.resolve("tools/litertlm_assets.py").path, "android")
    outputs.upToDateWhen { false }
}

androidComponents.onVariants { variant ->
    variant.sources.jniLibs?.addGeneratedSourceDirectory(fetchLiteRtLm, FetchLiteRtLm::libraries)
}

publishing.publications.create<MavenPublication>("litertlm") {
    artifactId = "junco-litertlm"
    afterEvaluate { from(components["release"]) }
}
