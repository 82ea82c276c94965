import java.lang.reflect.Field;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.classic.SparkSession;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.apache.spark.sql.execution.datasources.v2.python.PythonDataSourceCreationResult;
import org.apache.spark.sql.execution.datasources.v2.python.PythonDataSourceV2;
import org.apache.spark.sql.execution.datasources.v2.python.PythonTable;
import org.apache.spark.sql.execution.datasources.v2.python.UserDefinedPythonDataSource;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import scala.Option;
import scala.runtime.AbstractFunction1;

/**
 * An optimizer rule that runs just before filters are pushed down. isolation.py says why.
 * Janino compiles it, so it has no lambdas and no generics.
 */
public class OwnScans extends Rule {
    private String sourceName;
    private Field sourceOfTable;

    public void install(SparkSession session, String sourceName) throws Exception {
        this.sourceName = sourceName;
        sourceOfTable = PythonTable.class.getDeclaredField("ds");
        sourceOfTable.setAccessible(true);
        session.extensions().injectPreCBORule(new AbstractFunction1() {
            public Object apply(Object anySession) { return OwnScans.this; }
        });
    }

    public TreeNode apply(TreeNode plan) {
        if (plan instanceof DataSourceV2Relation) {
            return withOwnSource((DataSourceV2Relation) plan);
        }
        return plan.mapChildren(new AbstractFunction1() {
            public Object apply(Object child) { return OwnScans.this.apply((TreeNode) child); }
        });
    }

    private TreeNode withOwnSource(DataSourceV2Relation relation) {
        Table table = relation.table();
        if (!(table instanceof PythonTable) || !table.name().equalsIgnoreCase(sourceName)) {
            return relation;
        }
        Object[] arguments = new Object[relation.productArity()];
        for (int i = 0; i < arguments.length; i++) {
            arguments[i] = relation.productElement(i) == table ? copy((PythonTable) table) : relation.productElement(i);
        }
        return relation.makeCopy(arguments);
    }

    private Object copy(PythonTable table) {
        try {
            return new PythonTable(new Unplanned((PythonDataSourceV2) sourceOfTable.get(table)), table.name(), table.schema());
        } catch (IllegalAccessException error) {
            throw new IllegalStateException(error);
        }
    }

    /** Shares the Python object, and so the snapshot, but not the partitions. */
    public static class Unplanned extends PythonDataSourceV2 {
        private final PythonDataSourceV2 loaded;

        public Unplanned(PythonDataSourceV2 loaded) { this.loaded = loaded; }

        public UserDefinedPythonDataSource source() { return loaded.source(); }

        public PythonDataSourceCreationResult getOrCreateDataSourceInPython(
                String name, CaseInsensitiveStringMap options, Option schema) {
            return loaded.getOrCreateDataSourceInPython(name, options, schema);
        }
    }
}
