import com.android.build.api.artifact.SingleArtifact

plugins {
    alias(libs.plugins.android.application)
    alias(libs.plugins.kotlin.compose)
}

android {
    namespace = "dev.junco.chat"
    compileSdk = 36
    (project.extra["ndkPath"] as String?)?.let {
        ndkPath = it
        ndkVersion = project.extra["ndkVersion"] as String
    }
    defaultConfig {
        minSdk = 29
        targetSdk = 36
        versionName = "$version"
        versionCode = "$version".split(".").fold(0) { code, number -> 100 * code + number.toInt() }
        ndk.abiFilters += listOf("arm64-v8a", "x86_64")
    }
    val keystore = providers.environmentVariable("JUNCO_KEYSTORE").orNull
    if (keystore != null) {
        signingConfigs.create("release") {
            storeFile = file(keystore)
            storePassword = providers.environmentVariable("JUNCO_KEYSTORE_PASSWORD").orNull
            keyAlias = providers.environmentVariable("JUNCO_KEY_ALIAS").orNull
            keyPassword = storePassword
        }
    }
    buildTypes.getByName("release") {
        isMinifyEnabled = true
        isShrinkResources = true
        proguardFiles(getDefaultProguardFile("proguard-android-optimize.txt"))
        signingConfig = signingConfigs[if (keystore != null) "release" else "debug"]
    }
    buildFeatures.compose = true
    lint.checkReleaseBuilds = false
    testOptions.unitTests.isIncludeAndroidResources = true
}

android.sourceSets["test"].kotlin.directories += "../testing"

val robolectricAndroid = configurations.create("robolectricAndroid")

dependencies {
    implementation(project(":library"))
    findProject(":litertlm")?.let { implementation(it) }
    implementation(platform(libs.compose.bom))
    implementation(libs.compose.material3)
    implementation(libs.compose.icons)
    implementation(libs.activity.compose)
    implementation(libs.commonmark)
    testImplementation(libs.compose.test)
    testImplementation(libs.robolectric)
    testImplementation(libs.kotlin.test)
    robolectricAndroid(libs.robolectric.android)
}

androidComponents.onVariants(androidComponents.selector().withBuildType("release")) { variant ->
    tasks.register<Copy>("copyApk") {
        from(variant.artifacts.get(SingleArtifact.APK)).include("*.apk").rename(".*", "junco-chat.apk")
        into(rootDir.resolve("../build/android"))
    }
}

tasks.withType<Test>().configureEach {
    // Gradle fetches Android for Robolectric, which would otherwise do so itself, past any mirror.
    val jars: FileCollection = robolectricAndroid
    jvmArgumentProviders +=
        CommandLineArgumentProvider { listOf("-Drobolectric.dependency.dir=${jars.singleFile.parent}") }
    jvmArgs("-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=512m") // as in gradle.properties
    systemProperty("robolectric.offline", true)
    systemProperty("java.library.path", rootDir.resolve("../build").path)
}
