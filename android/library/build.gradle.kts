// The SDK for Android: the platform's side of :core, and the native library.
import com.android.build.api.artifact.SingleArtifact

plugins {
    alias(libs.plugins.android.library)
    `maven-publish`
}

val abis = listOf("arm64-v8a", "x86_64")
val checkout: File = rootDir.parentFile

// With neither an NDK nor the compiler that can do without one, the plugin fetches an NDK.
val searchPath = providers.environmentVariable("PATH").get().split(File.pathSeparator)
val hasClang = searchPath.any { File(it, "clang-22").exists() }
val usesNdk = extra["ndkPath"] != null || !hasClang

android {
    namespace = "dev.junco.android"
    compileSdk = 36
    (project.extra["ndkPath"] as String?)?.let {
        ndkPath = it
        ndkVersion = project.extra["ndkVersion"] as String
    }
    defaultConfig {
        minSdk = 29
        aarMetadata.minCompileSdk = 34
        ndk.abiFilters += abis
        externalNativeBuild.cmake {
            arguments(
                "-DJUNCO_BUILD_JNI=ON",
                "-DJUNCO_BUILD_CLI=OFF",
                "-DJUNCO_BUILD_TESTS=OFF",
                "-DJUNCO_INSTALL=OFF",
                "-DANDROID_STL=none",
            )
            arguments("-DCMAKE_BUILD_TYPE=Release") // in a debug build too: nobody wants a slow model
            targets("junco_jni")
        }
    }
    if (usesNdk) externalNativeBuild.cmake.path = checkout.resolve("CMakeLists.txt")
    if (!usesNdk) packaging.jniLibs.keepDebugSymbols += "**/libjunco_jni.so" // it is stripped already
    publishing.singleVariant("release") { withSourcesJar() }
}
kotlin {
    explicitApi()
    coreLibrariesVersion = "2.2.21"
}

dependencies {
    api(project(":core"))
    implementation(libs.coroutines.android)
}

abstract class BuildWithoutNdk : DefaultTask() {
    @get:Inject abstract val processes: ExecOperations

    @get:Internal abstract val root: DirectoryProperty

    @get:Input abstract val abiNames: ListProperty<String>

    @get:OutputDirectory abstract val stripped: DirectoryProperty

    @get:OutputDirectory abstract val unstripped: DirectoryProperty

    private fun run(vararg words: Any) = processes.exec { commandLine(*words).workingDir(root.get()) }

    @TaskAction
    fun build() {
        for (abi in abiNames.get()) {
            run("cmake", "--preset", "android-$abi", "--log-level=WARNING")
            run("cmake", "--build", "build-android/$abi", "--target", "junco_jni")
            val library = root.file("build-android/$abi/libjunco_jni.so").get().asFile
            library.copyTo(unstripped.file("$abi/${library.name}").get().asFile, overwrite = true)
            val small = stripped.file("$abi/${library.name}").get().asFile
            small.parentFile.mkdirs()
            run("llvm-objcopy-22", "--strip-all", library, small)
        }
    }
}

val buildWithoutNdk = tasks.register<BuildWithoutNdk>("buildWithoutNdk") {
    root = checkout
    abiNames = abis
    unstripped = layout.buildDirectory.dir("unstripped")
    outputs.upToDateWhen { false } // Ninja knows
}

// In the layout that Play Console and ndk-stack take.
val nativeSymbols = tasks.register<Zip>("nativeSymbols") {
    archiveClassifier = "native-symbols"
    destinationDirectory = layout.buildDirectory.dir("outputs")
    if (!usesNdk) from(buildWithoutNdk.flatMap { it.unstripped })
}

androidComponents.onVariants { variant ->
    if (!usesNdk) {
        variant.sources.jniLibs?.addGeneratedSourceDirectory(buildWithoutNdk, BuildWithoutNdk::stripped)
    } else if (variant.name == "release") {
        nativeSymbols.configure { from(variant.artifacts.get(SingleArtifact.MERGED_NATIVE_LIBS).map { it.dir("lib") }) }
    }
}

publishing.publications.create<MavenPublication>("library") {
    artifactId = "junco-android"
    artifact(nativeSymbols)
    afterEvaluate { from(components["release"]) }
}
