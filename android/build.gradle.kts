import kotlinx.validation.KotlinApiBuildTask
import org.jetbrains.kotlin.gradle.dsl.JvmTarget
import org.jetbrains.kotlin.gradle.dsl.KotlinVersion
import org.jetbrains.kotlin.gradle.tasks.KotlinCompile
import java.util.Properties

plugins {
    alias(libs.plugins.android.application) apply false
    alias(libs.plugins.android.library) apply false
    alias(libs.plugins.kotlin.jvm) apply false
    alias(libs.plugins.kotlin.compose) apply false
    alias(libs.plugins.kotlin.validator) apply false
}

val checkout: File = rootDir.parentFile

fun propertiesOf(file: File) = Properties().apply { if (file.exists()) file.reader().use(::load) }

fun environment(name: String): String? = providers.environmentVariable(name).orNull?.ifEmpty { null }

val sdk = propertiesOf(file("local.properties")).getProperty("sdk.dir") ?: environment("ANDROID_HOME")
val namedNdk = environment("ANDROID_NDK_HOME") ?: environment("ANDROID_NDK_ROOT")
val ndk = namedNdk?.let(::File) ?: sdk?.let { File(it, "ndk").listFiles()?.maxOrNull() }

val cmakeProject = checkout.resolve("CMakeLists.txt").readText()
val juncoVersion = Regex("project\\(junco VERSION (\\S+)").find(cmakeProject)!!.groupValues[1]

allprojects {
    group = "dev.junco"
    version = juncoVersion
    extra["ndkPath"] = ndk?.path
    extra["ndkVersion"] = ndk?.let { propertiesOf(it.resolve("source.properties")).getProperty("Pkg.Revision") }
}

// The tests use the library, the command and the model writer of the ordinary build.
val configureHost = tasks.register<Exec>("configureHostLibrary") {
    workingDir = checkout
    commandLine("cmake", "--preset", "release", "-DJUNCO_BUILD_JNI=ON", "--log-level=WARNING")
}
val buildHost = tasks.register<Exec>("buildHostLibrary") {
    dependsOn(configureHost)
    workingDir = checkout
    commandLine("cmake", "--build", "build", "--target")
    args("junco_jni", "junco_cli", "write_tiny_model", "decode_media")
}
val buildFakes = tasks.register<Exec>("buildTestFakes") {
    dependsOn(buildHost)
    workingDir = checkout
    commandLine("cmake", "--build", "build", "--target", "fake_android", "fake_nnapi", "write_hollow_litertlm")
}

subprojects {
    tasks.withType<KotlinCompile>().configureEach {
        compilerOptions {
            jvmTarget = JvmTarget.JVM_11
            allWarningsAsErrors = true
            if (project.name != "app") {
                // Apps on older compilers must be able to read the libraries.
                languageVersion = KotlinVersion.KOTLIN_2_2
                apiVersion = KotlinVersion.KOTLIN_2_2
                optIn.add("dev.junco.internal.InternalJuncoApi")
                freeCompilerArgs.add("-Xconsistent-data-class-copy-visibility")
            }
        }
    }
    tasks.withType<Test>().configureEach {
        dependsOn(buildFakes)
        inputs.file(checkout.resolve("build/libjunco_jni.so"))
        systemProperty("junco.checkout", checkout.path)
        environment("LC_ALL", "C.UTF-8") // or Java cannot name files with accents
        maxHeapSize = "2g"
        testLogging {
            events("failed", "skipped")
            exceptionFormat = org.gradle.api.tasks.testing.logging.TestExceptionFormat.FULL
        }
    }
    plugins.withId("maven-publish") {
        configure<PublishingExtension> {
            repositories.maven(checkout.resolve("build/android/maven"))
            publications.withType<MavenPublication>().configureEach {
                pom.description = "Runs large language models from GGUF files on Android and Linux"
                pom.licenses { license { name = "Apache-2.0" } }
            }
        }
    }
}

// For tests/python/test_android_packages.py.
val inspection = configurations.create("inspection") { isTransitive = false }
dependencies {
    inspection("com.android.tools.build:builder:${libs.versions.android.plugin.get()}") // which holds R8
    inspection(libs.android10)
}
tasks.register<Sync>("inspectionTools") { from(inspection).into(layout.buildDirectory.dir("inspection")) }

// For tools/api.py. The validator's own check would also fail on additions.
val validator = configurations.create("validator")
dependencies {
    validator(libs.kotlin.metadata)
    validator(libs.asm.tree)
}
tasks.register<KotlinApiBuildTask>("listApi") {
    for (name in listOf(":core:compileKotlin", ":desktop:compileKotlin", ":library:compileReleaseKotlin")) {
        inputClassesDirs.from(files({ (tasks.getByPath(name) as KotlinCompile).destinationDirectory }).builtBy(name))
    }
    ignoredPackages.add("dev.junco.internal")
    nonPublicMarkers.add("dev.junco.internal.InternalJuncoApi")
    runtimeClasspath.from(validator)
    outputApiFile = layout.buildDirectory.file("kotlin.api")
}

val ktlint = configurations.create("ktlint")
dependencies {
    ktlint(libs.ktlint) { attributes { attribute(Bundling.BUNDLING_ATTRIBUTE, objects.named(Bundling.SHADOWED)) } }
}
for ((name, options) in mapOf("ktlint" to emptyList(), "ktlintFormat" to listOf("--format"))) {
    tasks.register<JavaExec>(name) {
        classpath = ktlint
        mainClass = "com.pinterest.ktlint.Main"
        defaultCharacterEncoding = "UTF-8" // or the length of a line would depend on the locale
        args(options + listOf("--relative", "android/**/*.kt", "android/**/*.kts", "examples/**/*.kt", "!**/build/**"))
        workingDir = checkout
    }
}
