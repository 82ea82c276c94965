import static org.apache.spark.sql.functions.max;

import org.apache.spark.sql.SparkSession;

/** A job without Python. Its arguments are a gateway's URL, and the dataset to write. */
public class FromJava {
  public static void main(String[] arguments) {
    SparkSession spark = SparkSession.builder()
        .config("spark.sql.catalog.weather", "isotach.spark.Catalog")
        .config("spark.sql.catalog.weather.url", arguments[0])
        .getOrCreate();
    spark.read().format("isotach").option("url", arguments[0]).option("variables", "t2m").load("even")
        .groupBy("run", "lead_hours", "lat", "lon").agg(max("t2m").as("t2m_max"))
        .write().format("isotach").option("url", arguments[0]).option("units", "K").mode("append").save(arguments[1]);
    System.out.println(spark.sql("SELECT count(t2m_max) FROM weather." + arguments[1] + ".surface").first().getLong(0));
    spark.stop();
  }
}
